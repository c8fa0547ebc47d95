package e2e_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func TestMetricsFollowTheWork(t *testing.T) {
	w := newWorld(t, layout{})
	g := w.newGate()
	r := w.start(inStep("erp", func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "failing" {
			return errDown
		}
		return g.holding("slow")(ctx, m)
	}))
	w.produce(record("a", "quick"), record("b", "slow"), record("c", "failing"), record("d", "later"))

	for series, want := range map[string]float64{
		`waybill_messages_total{outcome="completed"}`:                    2,
		`waybill_messages_total{outcome="dead_lettered"}`:                1,
		`waybill_retries_total`:                                          2,
		`waybill_handler_duration_seconds_count`:                         5,
		`waybill_handlers_in_flight`:                                     1,
		w.lagSeries(0):                                                   3,
		admittedSeries:                                                   4,
		`integration_traffic_signal_supported{signal="record_admitted"}`: 1,
	} {
		r.waitMetric(series, want)
	}
	require.Positive(t, r.metric("waybill_oldest_unfinished_seconds"))
	require.Positive(t, r.metric(`waybill_journal_duration_seconds_count{stage="outcome"}`))

	g.open()
	for _, series := range []string{
		w.lagSeries(0), "waybill_handlers_in_flight", "waybill_oldest_unfinished_seconds", "waybill_buffer_used_ratio",
	} {
		r.waitMetric(series, 0)
	}
}

// goroutinesOf returns the stacks of the goroutines that carry a profiler label.
func goroutinesOf(t *testing.T, label string) (stacks []string) {
	t.Helper()
	var profile strings.Builder
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, label) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

// Goroutines inherit profiler labels, which tells this replica's from those of
// the tests that run beside it.
func TestRunLeavesNoGoroutine(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(target.Close)
	w.config.HTTPAddr = "127.0.0.1:0"
	post := func(ctx context.Context, m *adapter.Message) error {
		return m.Post(ctx, "erp", target.URL, nil, m.Payload)
	}
	var r *replica
	pprof.Do(t.Context(), pprof.Labels("replica", w.name), func(context.Context) {
		r = w.launch(inTurn(post, refuseFirstAttempt), adapter.WithObserver(func(adapter.Event) {}),
			adapter.WithDeadLetterCallback(func(context.Context, *adapter.Message, error) error { return nil }))
	})
	w.produce(series(10, 10)...)
	w.waitCount(contract.StatusDLQ, 10)
	r.resend("m0", "")
	w.waitStatus("m0", 2, contract.StatusCompleted)
	left := goroutinesOf(t, w.name)
	require.NotEmpty(t, left)

	r.stop()
	defer func() { require.Empty(t, left) }()
	w.eventually("the goroutines to end", func() bool {
		left = goroutinesOf(t, w.name)
		return len(left) == 0
	})
}
