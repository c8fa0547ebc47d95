package e2e_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func TestQueuesThatResendsReleaseLeaveHalfTheSlotsFree(t *testing.T) {
	const keys = 16
	w := newWorld(t, layout{})
	w.config.OnFailure, w.config.Concurrency = "hold-key", keys
	var queued calls
	g := w.newGate()
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if m.Position.Offset < keys || m.Attempt > 1 {
			return refuseFirstAttempt(ctx, m)
		}
		queued.note(m)
		return g.wait(ctx)
	})
	records := series(2*keys, keys)
	w.produce(records...)
	w.waitCount(contract.StatusReceived, keys)
	for _, head := range records[:keys] {
		r.resend(string(head.Value), "")
	}
	w.waitCount(contract.StatusCompleted, keys)
	w.eventually("queues to run", func() bool { return len(queued.all()) > 0 })
	w.throughout(glance, "at most half of the slots are taken", func() bool { return len(queued.all()) <= keys/2 })
	g.open()
	w.waitCount(contract.StatusCompleted, 2*keys)
}

func TestAPageOfAQueueTakesAnEighthOfTheBuffersRecords(t *testing.T) {
	const bufferRecords = 32
	w := newWorld(t, layout{})
	w.config.OnFailure, w.config.BufferRecords = "hold-key", bufferRecords
	var c calls
	g := w.newGate()
	r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
		if m.ID == "m0" {
			return errRefused
		}
		return g.holding("m2")(ctx, m) // the first page is m1 alone
	}))
	w.produce(series(30, 1)...)
	w.waitCount(contract.StatusReceived, 29)
	r.operate("messages/m0/skip", "")
	w.waitCalls(&c, "m2", 1)
	require.LessOrEqual(t, scalar[int](w, `
		SELECT count(*) FROM waybill_waiting, waybill_hold WHERE kafka_offset >= 2 AND seq <= running_through`), bufferRecords/8)
	g.open()
	w.waitCount(contract.StatusCompleted, 29)
}
