package e2e_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

type wrapper struct{ cause error }

func (*wrapper) Error() string   { return "wrapped" }
func (w *wrapper) Unwrap() error { return w.cause }

func TestEveryWayToFailUsesUpTriesAndSparesTheKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fail  adapter.HandlerFunc
		calls int
		text  string
	}{
		"plain error": {func(context.Context, *adapter.Message) error { return errDown }, 3, "the target is down"},
		"wrapped permanent error": {func(context.Context, *adapter.Message) error {
			return fmt.Errorf("order: %w", errRefused)
		}, 1, "order: the target refuses it"},
		"panic":                     {func(context.Context, *adapter.Message) error { panic("boom") }, 3, "panicked: boom"},
		"panic in a step":           {inStep("erp", func(context.Context, *adapter.Message) error { panic("boom") }), 3, "panicked: boom"},
		"Goexit":                    {func(context.Context, *adapter.Message) error { runtime.Goexit(); return nil }, 3, "Goexit"},
		"error whose Unwrap panics": {func(context.Context, *adapter.Message) error { return (*wrapper)(nil) }, 3, "panicked"},
		"deadline of its own": {func(ctx context.Context, _ *adapter.Message) error {
			ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			<-ctx.Done()
			return ctx.Err()
		}, 3, "context deadline exceeded"},
		"cancellation of its own": {func(ctx context.Context, _ *adapter.Message) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			return ctx.Err()
		}, 3, "context canceled"},
		"overwritten buffers": {func(_ context.Context, m *adapter.Message) error {
			defer clear(m.Payload)
			defer clear(m.Key)
			defer clear(m.Headers[1].Value)
			return fmt.Errorf("saw %s %s %s", m.Key, m.Payload, m.Headers[1].Value)
		}, 3, "saw k bad north"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			w.config.Concurrency = 1 // the one slot must survive
			var seen calls
			w.produce(record("k", "bad", "region", "north"), record("k", "next"))
			w.start(seen.of(func(ctx context.Context, m *adapter.Message) error {
				if m.ID == "bad" {
					return c.fail(ctx, m)
				}
				return nil
			}))
			w.waitCaughtUp()

			failed, letter := w.waitStatus("bad", 1, contract.StatusDLQ), w.deadLetters(1)[0]
			require.Contains(t, failed.Error, c.text)
			require.Equal(t, failed.Error, headersOf(letter).Text(contract.HeaderError))
			require.Equal(t, c.calls, seen.count("bad"))
			require.Equal(t, c.calls-1, failed.Retries)
			require.Equal(t, "bad", string(failed.Payload))
			require.Equal(t, "bad", string(letter.Value))
			require.Equal(t, "north", headersOf(letter).Text("region"))
			require.Equal(t, contract.StatusCompleted, w.logRow("next").Status)
		})
	}
}

func TestTimeoutIsAFailure(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.HandlerTimeout, w.config.MaxTries = 50*time.Millisecond, 2
	var c calls
	w.produce(record("k", "slow"))
	w.start(c.of(w.newGate().holding("slow")))

	require.Contains(t, w.waitStatus("slow", 1, contract.StatusDLQ).Error, "timed out after 50ms")
	require.Equal(t, 2, c.count("slow"))
}

func TestStuckHandlerKeepsItsKeyAndIsReported(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.HandlerTimeout = 50 * time.Millisecond
	var c calls
	g := w.newGate()
	w.produce(record("a", "stuck"), record("a", "behind"), record("b", "other"))
	r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "stuck" && m.Try == 1 {
			<-g.opened
			return ctx.Err()
		}
		return nil
	}))

	r.waitMetric("waybill_handlers_stuck", 1)
	line := r.waitLog("holds back its partition's offset")
	require.Contains(t, line, "is stuck")
	require.Contains(t, line, `"message_id":"stuck"`)
	require.Contains(t, line, `"offset":0`)
	w.waitStatus("other", 1, contract.StatusCompleted)
	require.Equal(t, []string{"stuck"}, c.ids("a"))

	g.open()
	w.waitCaughtUp()
	require.Equal(t, []string{"stuck", "stuck", "behind"}, c.ids("a"))
	r.waitMetric("waybill_handlers_stuck", 0)
}

func TestStuckHandlerIsNotRunTwiceWhenItsPartitionComesBack(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.config.DrainTimeout = 100 * time.Millisecond
	var c calls
	var running [2]atomic.Int32
	g := w.newGate()
	w.produceTo(0, record("a", "a1"), record("a", "a2"))
	w.produceTo(1, record("b", "b1"), record("b", "b2"))
	r := w.start(c.of(func(_ context.Context, m *adapter.Message) error {
		defer running[m.Position.Partition].Add(-1)
		assert.EqualValues(t, 1, running[m.Position.Partition].Add(1), "handlers on the key of %s", m.ID)
		<-g.opened
		return nil
	}))
	r.waitMetric("waybill_handlers_in_flight", 2)

	w.borrowPartition(r)
	r.waitMetric(admittedSeries, 6)
	w.throughout(glance, "nothing more starts", func() bool { return len(c.ids()) == 2 })
	g.open()
	w.waitCaughtUp()
	require.Equal(t, 4, w.count(contract.StatusCompleted))
	require.Len(t, c.ids(), 5, "only the interrupted call is repeated")
}

func TestStuckHandlerDoesNotPreventAStop(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.DrainTimeout = 100 * time.Millisecond
	g := w.newGate()
	w.produce(record("a", "stuck"))
	r := w.start(func(context.Context, *adapter.Message) error { <-g.opened; return nil })
	r.waitMetric("waybill_handlers_in_flight", 1)

	r.stop()
	g.open()
	w.throughout(glance, "its late success counts for nothing", func() bool {
		return w.committed(0) == 0 && w.logRow("stuck").Status == ""
	})
}
