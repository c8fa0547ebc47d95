//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/test/upgrade/script"
)

// call is a request as the target saw it.
type call struct {
	script.Call
	idempotencyKey string
	// answer is the receipt that it got.
	answer string
}

// target notes every call. It drops no repeat, so that each one shows.
type target struct {
	*httptest.Server
	mu    sync.Mutex
	calls []call
}

func startTarget(t *testing.T) *target {
	g := &target{}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := call{idempotencyKey: r.Header.Get("Idempotency-Key")}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&c.Call))
		g.mu.Lock()
		defer g.mu.Unlock()
		c.answer = fmt.Sprint("receipt-", len(g.calls))
		g.calls = append(g.calls, c)
		fmt.Fprint(w, c.answer)
	}))
	t.Cleanup(g.Close)
	return g
}

// all returns the calls so far, in order of arrival.
func (g *target) all() []call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.calls)
}

func (g *target) callsOf(m *message, step script.Step) []call {
	return slices.DeleteFunc(g.all(), func(c call) bool { return c.Number != m.Number || c.Step != step })
}

// checkCalls wants every step of every message at the target once, under its key, and
// with the receipt of the step before. Each key's steps must have come in order, but
// for those of a resend where a dead letter lets its key move on.
func (w *world) checkCalls() {
	w.t.Helper()
	steps, receipts := map[int][]script.Step{}, map[int]string{}
	newest := map[string]int{}
	for _, c := range w.target.all() {
		if c.Step == script.Start {
			continue
		}
		m := w.messages[c.Number]
		steps[m.Number] = append(steps[m.Number], c.Step)
		if c.Step == script.Create {
			receipts[m.Number] = c.answer
		} else if m.KeepsResult {
			assert.Equal(w.t, receipts[m.Number], c.Receipt, "the stored result in %+v", c)
		}
		if c.Note == "" {
			assert.Equal(w.t, fmt.Sprint(c.MessageID, ":", c.Step), c.idempotencyKey)
		}
		if c.Attempt == 1 || w.holdKey {
			assert.GreaterOrEqual(w.t, m.Number, newest[m.key], "the order of key %s at %+v", m.key, c)
			newest[m.key] = m.Number
		}
	}
	for _, m := range w.messages {
		assert.Equal(w.t, m.Fate.Steps(), steps[m.Number], "the steps of %+v", *m)
	}
}
