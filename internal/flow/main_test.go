package flow_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/internal/flow"
)

// received is a request as a target got it.
type received struct {
	Method, URI, Body string
	Header            http.Header
}

// service is a target on loopback.
type service struct {
	*httptest.Server
	mu       sync.Mutex
	requests []received
}

// newService answers 200 if answer is nil. It is not started.
func newService(t testing.TB, answer http.HandlerFunc) *service {
	s := new(service)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, received{r.Method, r.RequestURI, string(body), r.Header})
		s.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(s.Close)
	return s
}

func serve(t testing.TB, answer http.HandlerFunc) *service {
	s := newService(t, answer)
	s.Start()
	return s
}

// take returns the requests since the last call.
func (s *service) take() (requests []received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

// lines is take, with each request as its method, URI and body.
func (s *service) lines() (lines []string) {
	for _, r := range s.take() {
		line := r.Method + " " + r.URI
		if r.Body != "" {
			line += " " + r.Body
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *service) only(t *testing.T) received {
	t.Helper()
	requests := s.take()
	require.Len(t, requests, 1)
	return requests[0]
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// oneTarget goes at the end of a flow.
const oneTarget = "\ntargets:\n  erp:\n    url: {env: ERP_URL}\n"

type integration struct {
	*adaptertest.Harness
	t testing.TB
}

func start(t testing.TB, text string, env flow.Environment, options ...adapter.Option) integration {
	t.Helper()
	if env.Log == nil {
		env.Log = slog.New(slog.DiscardHandler)
	}
	f, err := flow.Parse("flow.yaml", text, env)
	require.NoError(t, err)
	return integration{adaptertest.New(env.Config, f.Handler(), slices.Concat(f.Options(), options)...), t}
}

// run starts a flow whose one target is s.
func (s *service) run(t testing.TB, text string) integration {
	t.Helper()
	return start(t, text+oneTarget, s.environment())
}

func (s *service) environment(variables ...string) flow.Environment {
	return flow.Environment{Variables: append(variables, "ERP_URL="+s.URL)}
}

func (i integration) send(payload string) adaptertest.Result {
	return i.deliver(adaptertest.Message{Payload: []byte(payload)})
}

func (i integration) deliver(m adaptertest.Message) adaptertest.Result {
	return i.Deliver(i.t.Context(), m)
}

func requireOutcome(t *testing.T, want adaptertest.Outcome, result adaptertest.Result) {
	t.Helper()
	require.Equal(t, want, result.Outcome, result.Reason)
}

// requirePermanent also checks that the journal would have nothing of the word "private".
func requirePermanent(t *testing.T, result adaptertest.Result, reason string) {
	t.Helper()
	requireOutcome(t, adaptertest.DeadLettered, result)
	require.Equal(t, 1, result.Tries)
	require.Contains(t, result.Reason, reason)
	require.NotContains(t, result.Reason, "private")
	for _, step := range result.Steps {
		require.NotContains(t, step.EndpointURI, "private")
	}
}
