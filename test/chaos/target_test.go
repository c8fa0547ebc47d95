//go:build chaos

package chaos

import (
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

// targetLatency keeps calls open, so that faults find some.
const targetLatency = 3 * time.Millisecond

// target is the system that the steps call. It acts on a call as it arrives, and
// binds an idempotency key to its first payload: later calls get the first answer.
type target struct {
	*httptest.Server
	t    *testing.T
	down atomic.Bool
	// In a run with silences, calls come through links: to Server, and to secure with HTTP/2.
	links  []*proxy.Proxy
	secure *httptest.Server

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

// startLinks returns the variables that send a replica's calls through the links.
func (g *target) startLinks() []string {
	g.secure = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(g.t, 2, r.ProtoMajor)
		g.ServeHTTP(w, r)
	}))
	g.secure.EnableHTTP2 = true
	g.secure.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // of handshakes that a fault broke off
	g.secure.StartTLS()
	g.t.Cleanup(g.secure.Close)
	authority := filepath.Join(g.t.TempDir(), "ca.pem")
	require.NoError(g.t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.secure.Certificate().Raw}), 0o600))
	plain, secure := startLink(g.t, g.Listener.Addr().String()), startLink(g.t, g.secure.Listener.Addr().String())
	g.links = []*proxy.Proxy{plain, secure}
	return []string{"SSL_CERT_FILE=" + authority, linksVariable + "=http://" + plain.Addr() + " https://" + secure.Addr()}
}

// close waits for the calls that are being answered.
func (g *target) close() {
	for _, link := range g.links {
		link.Refuse()
	}
	if g.secure != nil {
		g.secure.Close()
	}
	g.Close()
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

func (g *target) wasReachedBy(message int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, reached := g.reached[int32(message)]
	return reached
}

func (g *target) calledSince(p Process, since Instant) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lastCall[p] > since
}
