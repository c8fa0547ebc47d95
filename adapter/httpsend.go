package adapter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/waybill-go/waybill/internal/httpconn"
)

const (
	// maxUnanswered allows one repeat, for a connection that had gone stale.
	maxUnanswered = 2
	// These bound the reading of a body whose status has said all that matters.
	maxDiscarded = 256 << 10
	maxBodyWait  = time.Second
)

var errUnanswered = errors.New("the request was sent twice, and broken off both times without an answer")

// stepClient returns a client that follows no redirect. Our own keeps a
// connection for each handler.
func stepClient(given *http.Client, concurrency int) *http.Client {
	var client http.Client
	if given != nil {
		client = *given
		client.Transport = httpconn.Adopt(given.Transport)
	} else {
		client.Transport = httpconn.New(concurrency)
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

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

// finish closes an answer from send, and returns up to keep bytes of its body. It reads
// on a little, so that the connection can be used again, but not for long.
func finish(response *http.Response, keep int64) (start []byte) {
	body := response.Body.(cancelOnClose)
	defer body.Close()
	giveUp := time.AfterFunc(maxBodyWait, func() { body.cancel(nil) })
	defer giveUp.Stop()
	if keep > 0 {
		start, _ = io.ReadAll(io.LimitReader(body, keep))
	}
	_, _ = io.CopyN(io.Discard, body, maxDiscarded)
	return start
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
