//go:build chaos

package chaos

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// targetLatency keeps calls open, so that faults find some.
const targetLatency = 3 * time.Millisecond

// target is the system that the steps call. It acts on a call as it arrives.
type target struct {
	*httptest.Server
	t    *testing.T
	down atomic.Bool

	mu       sync.Mutex
	requests []request
	reached  map[int32]struct{}
	lastCall map[Process]Instant
}

func startTarget(t *testing.T) *target {
	g := &target{t: t, reached: map[int32]struct{}{}, lastCall: map[Process]Instant{}}
	g.Server = httptest.NewServer(g)
	t.Cleanup(g.Close)
	return g
}

func (g *target) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var got request
	if binary.Read(r.Body, wire, &got) != nil {
		w.WriteHeader(http.StatusServiceUnavailable) // the caller died in mid-request
		return
	}
	assert.Equal(g.t, fmt.Sprintf("%s:%d", messageID(int(got.Message)), got.Step), r.Header.Get("Idempotency-Key"))
	g.mu.Lock()
	got.Arrived, got.Refused = Now(), g.down.Load()
	g.requests = append(g.requests, got)
	if !got.Refused {
		g.reached[got.Message], g.lastCall[got.Process] = struct{}{}, got.Arrived
	}
	g.mu.Unlock()
	time.Sleep(targetLatency)
	if got.Refused {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// messagesReached counts the messages of which a call was accepted.
func (g *target) messagesReached() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.reached)
}

func (g *target) calledSince(p Process, since Instant) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lastCall[p] > since
}
