package e2e_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
)

// target is an HTTP service that binds an idempotency key to its first body, as
// payment APIs do. It refuses a body that starts with "bad" until it is mended.
type target struct {
	w   *world
	url string

	mu      sync.Mutex
	bodyOf  map[string]string
	done    map[string]bool
	applied []string
	keys    []string
	mended  bool
}

func (w *world) newTarget() *target {
	g := &target{w: w, bodyOf: map[string]string{}, done: map[string]bool{}}
	server := httptest.NewServer(g)
	w.t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *target) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	key, body := r.Header.Get("Idempotency-Key"), string(data)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keys = append(g.keys, key)
	if first, bound := g.bodyOf[key]; bound && first != body {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	switch g.bodyOf[key] = body; {
	case strings.HasPrefix(body, "bad") && !g.mended:
		w.WriteHeader(http.StatusBadRequest)
	case !g.done[key]:
		g.done[key], g.applied = true, append(g.applied, body)
	}
}

// post is a handler that sends the payload as the step "post".
func (g *target) post(ctx context.Context, m *adapter.Message) error {
	return m.Step(ctx, "post", g.url, func(ctx context.Context, s adapter.Step) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url, strings.NewReader(string(m.Payload)))
		if err != nil {
			return err
		}
		request.Header.Set("Idempotency-Key", s.IdempotencyKey)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return errRefused
		}
		return nil
	})
}

func (g *target) mend() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.mended = true
}

// got lists the bodies that took effect.
func (g *target) got() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.applied)
}

// keysSeen lists the idempotency key of every request.
func (g *target) keysSeen() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.keys)
}

// valued is record with a value of its own.
func valued(key, id, value string, headers ...string) *kgo.Record {
	r := record(key, id, headers...)
	r.Value = []byte(value)
	return r
}

// pause returns once the replica starts nothing more.
func (o *observed) pause() {
	o.w.t.Helper()
	o.operate("integrations/"+o.w.name+"/pause", "")
	o.waitMetric("waybill_paused", 1)
}

func (o *observed) resume() { o.operate("integrations/"+o.w.name+"/resume", "") }

// correction is the body of a resend with that payload, which replaces one in flight.
func correction(w *world, payload string) string {
	text, err := json.Marshal(payload)
	require.NoError(w.t, err)
	return `{"supersede": true, "correctedPayload": ` + string(text) + `}`
}
