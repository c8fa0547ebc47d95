//go:build chaos

package chaos

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/contract"
)

// targetLatency keeps calls open, so that faults find some.
const targetLatency = 3 * time.Millisecond

// target is the system that the steps call. It acts on a call as it arrives, and
// binds an idempotency key to its first payload: later calls get the first answer.
type target struct {
	*httptest.Server
	t    *testing.T
	down atomic.Bool

	mu       sync.Mutex
	requests []request
	bound    map[string]binding
	drafts   map[int32]bool
	reached  map[int32]struct{}
	lastCall map[Process]Instant
}

type binding struct {
	payload Payload
	status  int
}

func startTarget(t *testing.T) *target {
	g := &target{t: t, bound: map[string]binding{}, drafts: map[int32]bool{}, reached: map[int32]struct{}{}, lastCall: map[Process]Instant{}}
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
	key := r.Header.Get("Idempotency-Key")
	ledgerKey := fmt.Sprintf("%s:%d", r.Header.Get(contract.HeaderMessageID), got.Step)
	assert.Equal(g.t, ledgerKey, r.Header.Get(contract.HeaderIdempotencyKey))
	if key != ledgerKey {
		_, err := fmt.Sscanf(strings.TrimPrefix(key, ledgerKey), "~attempt-%d", &got.KeyAttempt)
		assert.NoError(g.t, err, "the key %s", key)
		assert.NotEqual(g.t, Original, got.Revision, "the key %s has changed, and its payload has not", key)
	}
	status := g.take(key, got)
	time.Sleep(targetLatency)
	w.WriteHeader(status)
}

// take notes a call, and returns the status of its answer.
func (g *target) take(key string, got request) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	got.Arrived, got.Refused = Now(), g.down.Load()
	if got.Refused {
		g.requests = append(g.requests, got)
		return http.StatusServiceUnavailable
	}
	payload := Payload{got.Message, got.Revision}
	first, known := g.bound[key]
	if !known {
		first = binding{payload, http.StatusOK}
		if got.Invalid {
			first.status = http.StatusUnprocessableEntity
		}
		g.bound[key] = first
	}
	got.Void = first != binding{payload, http.StatusOK}
	g.requests = append(g.requests, got)
	g.reached[got.Message], g.lastCall[got.Process] = struct{}{}, got.Arrived
	if got.Revision == Draft {
		g.drafts[got.Message] = true
	}
	return first.status
}

func (g *target) sawDraft(message int32) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.drafts[message]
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
