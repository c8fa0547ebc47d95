package e2e_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// observed is a replica as an operator sees it: its log and its HTTP server.
type observed struct {
	w       *world
	url     string
	logPath string
}

// replica runs in the test's process.
type replica struct {
	observed
	adapter *adapter.Adapter
	// beginStop is stop without the wait.
	beginStop context.CancelFunc
	done      chan struct{}
	err       error
}

// start launches a replica and waits until it is ready.
func (w *world) start(handler adapter.HandlerFunc, opts ...adapter.Option) *replica {
	w.t.Helper()
	r := w.launch(handler, opts...)
	r.waitReady()
	return r
}

// launch runs a replica with w.config, until it is stopped or the test ends.
func (w *world) launch(handler adapter.Handler, opts ...adapter.Option) *replica {
	w.t.Helper()
	r := &replica{observed: observed{w: w}, done: make(chan struct{})}
	logger := slog.New(slog.NewJSONHandler(r.openLog(), &slog.HandlerOptions{Level: w.config.LogLevel}))
	var err error
	r.adapter, err = adapter.New(w.config, handler, append([]adapter.Option{adapter.WithLogger(logger)}, opts...)...)
	require.NoError(w.t, err)
	server := httptest.NewServer(r.adapter.Handler())
	ctx, cancel := context.WithCancel(context.Background())
	r.url, r.beginStop = server.URL, cancel
	go func() {
		defer close(r.done)
		defer server.Close()
		r.err = r.adapter.Run(ctx)
	}()
	w.t.Cleanup(func() {
		cancel()
		await(w, "the replica to stop", r.done)
	})
	return r
}

// stop ends the replica as SIGTERM would, and waits for it.
func (r *replica) stop() {
	r.w.t.Helper()
	r.beginStop()
	require.NoError(r.w.t, r.wait())
}

// wait returns what Run returned.
func (r *replica) wait() error {
	r.w.t.Helper()
	await(r.w, "the replica to stop", r.done)
	return r.err
}

// await receives from a channel, and fails the test if nothing comes.
func await[T any](w *world, what string, channel <-chan T) (value T) {
	w.t.Helper()
	select {
	case value = <-channel:
	case <-time.After(testenv.Patience):
		w.t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// openLog makes the log file, whose end is shown if the test fails.
func (o *observed) openLog() *os.File {
	const shownBytes = 6000
	t := o.w.t
	o.logPath = filepath.Join(t.TempDir(), "log")
	file, err := os.OpenFile(o.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, file.Close())
		if log := o.log(); t.Failed() {
			t.Logf("log of %s:\n%s", o.url, log[max(0, len(log)-shownBytes):])
		}
	})
	return file
}

// log returns the JSON lines so far.
func (o *observed) log() string {
	o.w.t.Helper()
	text, err := os.ReadFile(o.logPath)
	require.NoError(o.w.t, err)
	return string(text)
}

// waitLog returns the first line that holds the text.
func (o *observed) waitLog(text string) (found string) {
	o.w.t.Helper()
	o.w.eventually("a log line with "+text, func() bool {
		for found = range strings.Lines(o.log()) {
			if strings.Contains(found, text) && strings.HasSuffix(found, "\n") {
				return true
			}
		}
		return false
	})
	return found
}

// request carries the admin token.
func (o *observed) request(method, path, body string) (status int, answer string) {
	t := o.w.t
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, o.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Accept-Encoding", "identity") // compressing each look at /metrics is slow under the race detector
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err, "the replica does not answer")
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func (o *observed) get(path string) (status int, answer string) {
	o.w.t.Helper()
	return o.request(http.MethodGet, path, "")
}

// act posts an action on a message, such as "resend" or "skip".
func (o *observed) act(id, action, body string) (status int, answer string) {
	o.w.t.Helper()
	return o.request(http.MethodPost, "/admin/messages/"+url.PathEscape(id)+"/"+action, body)
}

// resend fails the test unless the message is published.
func (o *observed) resend(id, body string) {
	o.w.t.Helper()
	status, answer := o.act(id, "resend", body)
	require.Equal(o.w.t, http.StatusAccepted, status, answer)
}

func (o *observed) waitReady() {
	o.w.t.Helper()
	o.w.eventually("readiness", func() bool {
		status, _ := o.get("/readyz")
		return status == http.StatusOK
	})
}

// waitNotReady returns the first reason that holds the text.
func (o *observed) waitNotReady(text string) (reason string) {
	o.w.t.Helper()
	seen := ""
	o.w.eventually("/readyz to give a reason with "+text, func() bool {
		var status int
		if status, reason = o.get("/readyz"); reason != seen {
			seen = reason
			o.w.t.Log("/readyz:", strings.TrimSpace(reason))
		}
		return status == http.StatusServiceUnavailable && strings.Contains(reason, text)
	})
	return reason
}

// metric returns a series, written as /metrics writes it, or -1 if there is none.
func (o *observed) metric(series string) float64 {
	o.w.t.Helper()
	_, page := o.get("/metrics")
	for line := range strings.Lines(page) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			require.NoError(o.w.t, err)
			return value
		}
	}
	return -1
}

func (o *observed) waitMetric(series string, want float64) {
	o.w.t.Helper()
	o.w.eventually(series+" to be "+strconv.FormatFloat(want, 'f', -1, 64), func() bool { return o.metric(series) == want })
}
