// Package limit bounds the memory that an HTTP server's requests take together. The
// admin API and the console's pages each have a [Gate]. It is public for the runtime's
// sake, and carries no promise.
package limit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// SmallBody is the size up to which a body is read without waiting for room.
	SmallBody = 64 << 10
	// Reads is how many GET requests run at a time.
	Reads = 16
	// Changes is how many other requests run at a time. They are counted apart from reads, so
	// that changes which wait for Kafka do not keep anybody from seeing why.
	Changes = 32

	// bodyTimeout is how long a client has to send the small part of its body, and then the rest.
	bodyTimeout = 15 * time.Second
	// longestWait is how long a request waits for room or for its turn.
	longestWait = 10 * time.Second
	// answerTimeout frees the turn of a GET whose client has stopped taking its answer.
	answerTimeout = 90 * time.Second
)

// The errors of [Gate.Admit]. Any other is that of a body that could not be read.
var (
	ErrTooLarge = errors.New("the body is too large")
	ErrTimeout  = errors.New("the body was not sent in time")
	ErrBusy     = errors.New("too many requests are under way")
)

// Gate lets a bounded number of requests, and of bytes in their bodies, be under way.
// The others wait in the order in which they came.
type Gate struct {
	reads, changes, bodyBytes *semaphore.Weighted
}

// NewGate makes a Gate with room for that many bytes of large bodies. It must hold the largest.
func NewGate(bodyBytes int64) *Gate {
	return &Gate{semaphore.NewWeighted(Reads), semaphore.NewWeighted(Changes), semaphore.NewWeighted(bodyBytes)}
}

// Admit reads the request's body, which may have maxBody bytes, and waits for the request's
// turn. It replaces r.Body with the copy in memory. Unless it fails, call done after answering.
//
// A request takes its turn only once its body has arrived, so a slow sender holds up no small request.
func (g *Gate) Admit(w http.ResponseWriter, r *http.Request, maxBody int64) (done func(), err error) {
	reserved, err := g.readBody(w, r, maxBody)
	turns := g.changes
	if r.Method == http.MethodGet {
		turns = g.reads
	}
	if err == nil {
		err = acquire(r.Context(), turns, 1)
	}
	if err != nil {
		g.bodyBytes.Release(reserved)
		return nil, err
	}
	if r.Method == http.MethodGet {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTimeout)) // a call within the process has no deadlines
	}
	return func() {
		turns.Release(1)
		g.bodyBytes.Release(reserved)
	}, nil
}

// Pass is [Gate.Admit] for a caller without credentials, who must not hold up those with them.
// The request takes no turn and no room, so its body must be small.
func (g *Gate) Pass(w http.ResponseWriter, r *http.Request) error {
	_, err := g.readBody(w, r, SmallBody)
	return err
}

// readBody returns the bytes that it has reserved, with an error too.
func (g *Gate) readBody(w http.ResponseWriter, r *http.Request, maxBody int64) (reserved int64, err error) {
	if r.ContentLength > maxBody {
		return 0, ErrTooLarge
	}
	if r.Body == nil || r.Body == http.NoBody {
		return 0, nil
	}
	var body bytes.Buffer
	if err := readUpTo(&body, w, r, min(SmallBody, maxBody)+1); err != nil {
		return 0, err
	}
	if body.Len() > SmallBody && maxBody > SmallBody {
		size := maxBody
		if r.ContentLength > 0 { // a chunked body does not say
			size = r.ContentLength
		}
		if err := acquire(r.Context(), g.bodyBytes, size); err != nil {
			return 0, err
		}
		reserved = size
		body.Grow(int(size) + bytes.MinRead - body.Len())
		err = readUpTo(&body, w, r, maxBody+1)
	}
	if int64(body.Len()) > maxBody {
		return reserved, ErrTooLarge
	}
	r.Body = io.NopCloser(&body)
	return reserved, err
}

// readUpTo adds to body until it has size bytes, or the request has no more.
func readUpTo(body *bytes.Buffer, w http.ResponseWriter, r *http.Request, size int64) error {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout)) // a call within the process has no deadlines
	_, err := body.ReadFrom(io.LimitReader(r.Body, size-int64(body.Len())))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrTimeout
	}
	if err == nil && int64(body.Len()) < size {
		// The server now watches the connection, and would cancel the request at the deadline.
		_ = connection.SetReadDeadline(time.Time{})
	}
	return err
}

func acquire(ctx context.Context, from *semaphore.Weighted, n int64) error {
	if from.TryAcquire(n) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if err := from.Acquire(ctx, n); err != nil {
		return ErrBusy
	}
	return nil
}
