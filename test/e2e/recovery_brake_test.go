package e2e_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func TestAnOutageUnderLoadLeavesNoDeadLetters(t *testing.T) {
	onBothStores(t, layout{partitions: 3}, func(t *testing.T, w *world) {
		w.config.RetryDelayMillis = new(int64(1000))
		var c calls
		var mended atomic.Bool
		r := w.start(inStep("erp", c.of(func(context.Context, *adapter.Message) error {
			if mended.Load() {
				return nil
			}
			return errDown
		})))
		w.produce(series(2000, 500)...)
		r.waitMetric("waybill_brake_engaged", 1)
		// Longer than all of a message's tries would take.
		w.throughout(3*time.Second, "no dead letter", func() bool { return w.count(contract.StatusDLQ) == 0 })
		require.Less(t, len(c.all()), 500, "only probes run")

		mended.Store(true)
		w.waitCount(contract.StatusCompleted, 2000)
		r.waitMetric("waybill_brake_engaged", 0)
		require.Zero(t, w.kafka.Count(w.dlq))
	})
}

func TestOnlyARealCallReleasesTheBrake(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.RetryDelayMillis = new(int64(1000))
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "needs-no-call" {
			return nil
		}
		return inStep("erp", func(context.Context, *adapter.Message) error { return errDown })(ctx, m)
	})
	w.produce(series(12, 12)...)
	r.waitMetric("waybill_brake_engaged", 1)
	w.produce(record("other", "needs-no-call"))
	w.waitStatus("needs-no-call", 1, contract.StatusCompleted)
	require.EqualValues(t, 1, r.metric("waybill_brake_engaged"))
}

func TestBadMessagesAloneDoNotStopProgressForGood(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.MaxTries, w.config.BrakePatience = 1, 100*time.Millisecond
	r := w.start(func(context.Context, *adapter.Message) error { return errDown })
	w.produce(series(12, 12)...)
	w.waitCount(contract.StatusDLQ, 12)
	r.waitLog("the brake is engaged")
}

func TestScatteredFailuresDoNotEngageTheBrake(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.Concurrency = 1 // so that the first tries come in the order of their offsets
	r := w.start(func(_ context.Context, m *adapter.Message) error {
		if strings.HasSuffix(m.ID, "7") {
			return errDown
		}
		return nil
	})
	w.produce(series(500, 500)...)
	w.waitCount(contract.StatusDLQ, 50)
	require.NotContains(t, r.log(), "brake")
}

func TestOneLuckyCallInAnOutageCostsNoProbedMessageItsTries(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.RetryDelayMillis = new(int64(1000))
	const keys = 40
	everyKeyHasStarted := w.newGate()
	var started atomic.Int32
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "lucky" {
			return nil
		}
		if started.Add(1) == keys {
			everyKeyHasStarted.open()
		}
		return errors.Join(errDown, everyKeyHasStarted.wait(ctx))
	})
	w.produce(series(keys, keys)...)
	r.waitMetric("waybill_brake_engaged", 1)
	w.produce(record("other", "lucky"))
	r.waitLog("the brake is released")
	r.waitMetric("waybill_brake_engaged", 1)
	require.Zero(t, w.count(contract.StatusDLQ))
}
