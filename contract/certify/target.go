package certify

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
)

// A target is the suite's HTTP server. The adapter's test handler asks it what to
// do with each message, and the steps call it. Since the instructions are not in
// the payload, a payload can be any bytes.
type target struct {
	server *httptest.Server

	mu           sync.Mutex // Also guards every script.
	scripts      []*script
	runs         []*script // One entry per handler call, in order of arrival.
	targetWrites int       // Requests other than reads to /target.
}

// planRequest and plan are the two bodies of the test-handler protocol.
type planRequest struct {
	MessageID string `json:"messageId"`
	Payload   []byte `json:"payload"`
}

type plan struct {
	OverwritePayload bool          `json:"overwritePayload"`
	Steps            []plannedStep `json:"steps"`
	Outcome          outcome       `json:"outcome"`
	Error            string        `json:"error"`
}

type plannedStep struct {
	ID            string `json:"id"`
	URL           string `json:"url"`
	IgnoreFailure bool   `json:"ignoreFailure"`
}

type outcome string

const (
	succeed   outcome = "succeed"
	fail      outcome = "fail"
	permanent outcome = "permanent"
	panics    outcome = "panic"
)

// handler stands for the handler itself where a step id is expected.
const handler = ""

// always is a number of failures that no adapter's retries outlast.
const always = 1 << 30

// A script is what the target does for one message, and what it has seen of it.
type script struct {
	target  *target
	token   string
	id      string
	payload []byte

	plan     plan
	failures map[string]int // How many more calls fail, by step id.
	gates    map[string]chan struct{}
	seen     []call
}

// A call is one request for a plan or to a step.
type call struct {
	step        string
	request     planRequest
	key, bipKey string
	query       url.Values
}

func startTarget() *target {
	g := &target{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /plan", g.servePlan)
	mux.HandleFunc("POST /steps/{token}/{step}", g.serveStep)
	mux.HandleFunc("/target", g.serveAnything)
	mux.HandleFunc("/target/", g.serveAnything)
	g.server = httptest.NewServer(mux)
	return g
}

func (g *target) url(path string) string { return g.server.URL + path }

func (g *target) close() {
	g.server.CloseClientConnections() // Ends the calls that wait at a gate.
	g.server.Close()
}

func (g *target) newScript(id string, payload []byte) *script {
	s := &script{target: g, token: unique(), id: id, payload: payload, failures: map[string]int{}, gates: map[string]chan struct{}{}}
	s.edit(func() { g.scripts = append(g.scripts, s) })
	return s
}

func (g *target) find(match func(*script) bool) *script {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.IndexFunc(g.scripts, match); i >= 0 {
		return g.scripts[i]
	}
	return nil
}

func (g *target) servePlan(w http.ResponseWriter, r *http.Request) {
	var request planRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4*acceptAll)).Decode(&request); err != nil {
		http.Error(w, "the request for a plan is not the JSON that the protocol describes: "+err.Error(), http.StatusBadRequest)
		return
	}
	// The payload comes first, because the adapter may have chosen the id.
	s := cmp.Or(
		g.find(func(s *script) bool { return len(s.payload) > 0 && slices.Equal(s.payload, request.Payload) }),
		g.find(func(s *script) bool { return s.id == request.MessageID }))
	if s == nil {
		http.Error(w, "the suite sent no message with this payload or id", http.StatusNotFound)
		return
	}
	failing := s.arrive(r.Context(), call{step: handler, request: request})
	var answer plan
	s.edit(func() { answer = s.plan })
	if !failing {
		answer.Outcome = succeed
		answer.Error = ""
	}
	answer.Steps = append([]plannedStep{}, answer.Steps...)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // The adapter may have been killed.
}

func (g *target) serveStep(w http.ResponseWriter, r *http.Request) {
	s := g.find(func(s *script) bool { return s.token == r.PathValue("token") })
	if s == nil {
		http.NotFound(w, r)
		return
	}
	if s.arrive(r.Context(), call{
		step: r.PathValue("step"), query: r.URL.Query(),
		key: r.Header.Get("Idempotency-Key"), bipKey: r.Header.Get("x-bip-idempotency-key"),
	}) {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// serveAnything stands in for the system behind a team's own handler.
func (g *target) serveAnything(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		g.mu.Lock()
		g.targetWrites++
		g.mu.Unlock()
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write([]byte("{}"))
}

func (g *target) writeCount() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.targetWrites
}

// order lists the handler calls for some messages, each by its place among them.
func (g *target) order(messages ...*message) []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	var order []int
	for _, s := range g.runs {
		if i := slices.IndexFunc(messages, func(m *message) bool { return m.script == s }); i >= 0 {
			order = append(order, i)
		}
	}
	return order
}

func (s *script) edit(change func()) {
	s.target.mu.Lock()
	defer s.target.mu.Unlock()
	change()
}

// arrive notes a call, holds it at its gate and says whether it is to fail.
func (s *script) arrive(ctx context.Context, c call) (failing bool) {
	var gate chan struct{}
	s.edit(func() {
		s.seen = append(s.seen, c)
		gate = s.gates[c.step]
		if c.step == handler {
			s.target.runs = append(s.target.runs, s)
		}
		failing = s.failures[c.step] > 0
		s.failures[c.step]--
	})
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return failing
}

func (s *script) stepURL(id string) string { return s.target.url("/steps/" + s.token + "/" + id) }

// runSteps makes the handler call these steps, in order.
func (s *script) runSteps(ids ...string) {
	for _, id := range ids {
		s.runStep(plannedStep{ID: id, URL: s.stepURL(id)})
	}
}

func (s *script) runStep(step plannedStep) {
	s.edit(func() { s.plan.Steps = append(s.plan.Steps, step) })
}

// failHandler makes the next n handler calls end in this way, after their steps.
func (s *script) failHandler(n int, how outcome, text string) {
	s.edit(func() {
		s.failures[handler] = n
		s.plan.Outcome = how
		s.plan.Error = text
	})
}

// failStep makes the next n calls of a step answer 500.
func (s *script) failStep(id string, n int) { s.edit(func() { s.failures[id] = n }) }

// stopFailing makes every further call succeed.
func (s *script) stopFailing() { s.edit(func() { clear(s.failures) }) }

// hold leaves the calls of a step, or of the handler, unanswered until release.
func (s *script) hold(step string) (release func()) {
	gate := make(chan struct{})
	s.edit(func() { s.gates[step] = gate })
	return sync.OnceFunc(func() { close(gate) })
}

func (s *script) calls(step string) (calls []call) {
	s.edit(func() { calls = slices.Clone(s.seen) })
	return slices.DeleteFunc(calls, func(c call) bool { return c.step != step })
}

func (s *script) count(step string) int { return len(s.calls(step)) }
