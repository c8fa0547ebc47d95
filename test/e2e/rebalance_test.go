package e2e_test

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

const admittedSeries = `integration_traffic_events_total{signal="record_admitted"}`

// borrowPartition has a second replica take one of the owner's two partitions,
// finish nothing in it, and give it back. w.config needs a short drain.
func (w *world) borrowPartition(owner *replica) {
	w.t.Helper()
	never := w.newGate()
	visitor := w.start(func(ctx context.Context, _ *adapter.Message) error { return never.wait(ctx) })
	visitor.waitLog("partition assigned")
	visitor.stop()
	w.eventually("the partition to come back", func() bool { return strings.Count(owner.log(), "partition assigned") >= 3 })
}

func TestStopRepeatsNoFinishedHandler(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		w.config.ParkAfter = 2 * time.Hour
		var before, after calls
		g := w.newGate()
		w.produce(record("a", "retrying"), record("b", "running"), record("b", "queued"))
		w.produce(series(50, 5)...)
		r := w.start(before.of(func(ctx context.Context, m *adapter.Message) error {
			if m.ID == "retrying" {
				return adapter.RetryAfter(time.Hour, errDown)
			}
			return g.holding("running")(ctx, m)
		}))
		w.waitCount(contract.StatusCompleted, 50)
		w.waitCalls(&before, "running", 1)

		r.beginStop()
		r.waitNotReady("stopping")
		g.open()
		require.NoError(t, r.wait())
		require.Equal(t, contract.StatusCompleted, w.logRow("running").Status)
		require.Zero(t, w.committed(0))

		w.start(after.of(succeed))
		w.waitCaughtUp()
		require.Equal(t, []string{"retrying"}, after.ids("a", "k0", "k1", "k2", "k3", "k4"))
		require.Equal(t, []string{"running", "queued"}, append(before.ids("b"), after.ids("b")...))
	})
}

func TestRebalancesUnderLoadRepeatNothing(t *testing.T) {
	onBothStores(t, layout{partitions: 6}, func(t *testing.T, w *world) {
		w.config.Concurrency = 4
		records := series(1500, 60)
		w.produce(records...)
		var done calls
		hurry := w.newGate()
		join := func() *replica {
			var own calls
			r := w.start(own.of(func(ctx context.Context, m *adapter.Message) error {
				// Uneven, so that records finish out of offset order.
				ctx, cancel := context.WithTimeout(ctx, time.Duration(m.Position.Offset%5)*150*time.Millisecond)
				defer cancel()
				_ = hurry.wait(ctx)
				done.note(m)
				return nil
			}))
			w.eventually("the new replica to take a share", func() bool { return len(own.ids()) >= 10 })
			return r
		}
		first, second := join(), join()
		first.stop()
		join()
		second.stop()
		hurry.open()

		w.waitCaughtUp()
		requireEachOnceInKeyOrder(t, records, &done)
		require.Equal(t, len(records), w.count(contract.StatusCompleted))
	})
}

func TestPartitionRevokedBetweenPollAndDispatchLosesNothing(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.config.DrainTimeout = 100 * time.Millisecond
	var c calls
	records := series(40, 8)
	w.produce(records...)
	// Admission writes to this table, so polled records get no further.
	unlock := w.holdOpen(`LOCK TABLE waybill_message IN SHARE MODE`)
	r := w.start(c.of(succeed))
	w.eventually("admission to wait", func() bool {
		return scalar[bool](w, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
	})

	w.borrowPartition(r)
	require.Empty(t, c.ids())
	unlock()
	w.waitCaughtUp()
	requireEachOnceInKeyOrder(t, records, &c)
}

func TestNewOwnerSkipsTheStepOfAnInterruptedHandler(t *testing.T) {
	onBothStores(t, layout{partitions: 2}, func(t *testing.T, w *world) {
		w.config.DrainTimeout = 200 * time.Millisecond
		var steps, resumed calls
		interrupted := make(chan *adapter.Message, 2)
		g := w.newGate()
		first := inStep("first", steps.of(succeed))
		w.produceTo(0, record("a", "a1"))
		w.produceTo(1, record("b", "b1"))
		w.start(func(ctx context.Context, m *adapter.Message) error {
			if err := first(ctx, m); err != nil {
				return err
			}
			if g.wait(ctx) != nil {
				interrupted <- m
			}
			return nil // a success after the interruption must not count
		})
		w.eventually("both steps", func() bool { return w.ledger("a1", "first") != "" && w.ledger("b1", "first") != "" })

		w.start(resumed.of(func(ctx context.Context, m *adapter.Message) error {
			if err := first(ctx, m); err != nil {
				return err
			}
			return g.wait(ctx)
		}))
		moved := await(w, "the old owner's handler to be cancelled", interrupted)
		w.waitCalls(&resumed, moved.ID, 1)
		w.throughout(glance, "the old owner commits nothing", func() bool { return w.committed(moved.Position.Partition) == 0 })
		g.open()

		completed := w.waitStatus(moved.ID, 1, contract.StatusCompleted)
		require.Equal(t, []string{"first SKIPPED"}, completed.steps())
		require.Zero(t, completed.Retries)
		require.ElementsMatch(t, []string{"a1", "b1"}, steps.ids())
	})
}

func TestPausedPartitionIsFetchedAgainAfterItComesBack(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.config.BufferRecords, w.config.DrainTimeout = 20, 100*time.Millisecond
	g := w.newGate()
	records := series(200, 2)
	w.produceTo(0, records[:100]...)
	w.produceTo(1, records[100:]...)
	r := w.start(func(ctx context.Context, _ *adapter.Message) error { return g.wait(ctx) })
	// More than half of the buffer is used only once a partition is paused.
	w.eventually("backpressure", func() bool { return r.metric("waybill_buffer_used_ratio") > 0.5 })
	w.throughout(2*glance, "the buffer holds", func() bool { return r.metric(admittedSeries) <= 20 })

	w.borrowPartition(r)
	g.open()
	w.waitCaughtUp()
	require.Equal(t, 200, w.count(contract.StatusCompleted))
}

func TestSlowHandlerKeepsItsMembership(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.SessionTimeout = sessionTimeout
	var c calls
	g := w.newGate()
	w.produce(record("k", "slow"))
	r := w.start(c.of(g.holding("slow")))
	w.waitCalls(&c, "slow", 1)

	w.throughout(sessionTimeout*3/2, "the partition stays", func() bool { return !strings.Contains(r.log(), "partition given up") })
	g.open()
	w.waitCaughtUp()
	require.Equal(t, []string{"slow"}, c.ids())
}

func TestSIGTERMWaitsForNeitherASlowHandlerNorARetry(t *testing.T) {
	w := newWorld(t, layout{})
	var before, after calls
	never := w.newGate()
	w.produce(record("a", "slow"), record("b", "retrying"))
	p := w.spawn(before.of(func(ctx context.Context, m *adapter.Message) error {
		_ = never.holding("slow")(ctx, m)
		return errDown
	}), "WAYBILL_DRAIN_TIMEOUT=500ms", "BASIS_MESSAGE_STORE_HANDLER_RETRY_DELAY_MS=3600000", "WAYBILL_PARK_AFTER=2h",
		"BASIS_MESSAGE_STORE_MAX_HANDLER_ATTEMPTS=2")
	w.waitCalls(&before, "slow", 1)
	p.waitMetric("waybill_retries_total", 1)

	p.signal(syscall.SIGTERM)
	require.Zero(t, p.exitCode())
	require.Zero(t, w.kafka.Count(w.dlq))
	require.Zero(t, w.committed(0))

	w.start(after.of(succeed))
	w.waitCount(contract.StatusCompleted, 2)
	require.ElementsMatch(t, []string{"slow", "retrying"}, after.ids())
}
