package adapter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// maxUnanswered allows one repeat, for a connection that had gone stale.
const maxUnanswered = 2

var errUnanswered = errors.New("the request was sent twice, and broken off both times without an answer")

// send is client.Do with at most one repeat.
//
// net/http repeats a request that has an Idempotency-Key on one idle connection
// after another, and up to seven times on HTTP/2. No setting limits that, and a
// client's transport may be wrapped, so the limit is kept from the request's trace.
func send(client *http.Client, request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	limit := &repeatLimit{cancel: cancel}
	request = request.WithContext(httptrace.WithClientTrace(ctx, limit.trace()))
	response, err := client.Do(request)
	// With a large body, net/http gives up at a connection that was passed over.
	for err != nil && ctx.Err() == nil && request.GetBody != nil && limit.takePassedOver() {
		request = request.WithContext(request.Context())
		request.Body, err = request.GetBody()
		if err != nil {
			break
		}
		response, err = client.Do(request)
	}
	if err != nil {
		cancel(nil)
		if errors.Is(context.Cause(ctx), errUnanswered) {
			return nil, errUnanswered
		}
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

// repeatLimit follows one request from connection to connection.
type repeatLimit struct {
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// unanswered counts the sends since the last answer, for a sign-in can take several requests.
	unanswered int
	sentAt     time.Time
	// unwanted is the present connection, if the request must not go out on it.
	unwanted   io.Closer
	passedOver bool
}

func (l *repeatLimit) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GotConn: l.gotConn, WroteHeaderField: l.wroteField, WroteHeaders: l.wroteHeaders, GotFirstResponseByte: l.answered,
	}
}

func (l *repeatLimit) gotConn(info httptrace.GotConnInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwanted, l.passedOver = nil, false
	switch {
	case l.unanswered >= maxUnanswered:
		l.unwanted = info.Conn
		l.cancel(errUnanswered)
	case l.unanswered > 0 && info.IdleTime > time.Since(l.sentAt):
		// Connections go stale together, so the one repeat is not spent on another of that age.
		l.unwanted = info.Conn
	}
}

// wroteField closes an unwanted HTTP/1 connection while the request is still in
// its buffer: a cancellation alone races with the write. HTTP/2, whose connections
// are shared, has no Host field, and looks for a cancellation before it writes.
func (l *repeatLimit) wroteField(name string, _ []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if name == "Host" && l.unwanted != nil {
		_ = l.unwanted.Close()
		l.passedOver = true
	}
}

func (l *repeatLimit) wroteHeaders() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.passedOver {
		l.unanswered++
		l.sentAt = time.Now()
	}
}

func (l *repeatLimit) answered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unanswered = 0
}

// takePassedOver reports, once, that the last connection was closed with nothing sent.
func (l *repeatLimit) takePassedOver() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	passedOver := l.passedOver
	l.passedOver = false
	return passedOver
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (body cancelOnClose) Close() error {
	defer body.cancel(nil)
	return body.ReadCloser.Close()
}
