package delivery

import (
	"time"

	"github.com/waybill-go/waybill/contract"
)

// Publish sends a step's record. Like a wait for the store, a wait for Kafka is
// our own: only an interruption ends it, and a timeout that it causes uses up no try.
func (t *Try) Publish(record contract.Record) error {
	defer t.waitedSince(time.Now())
	return t.plan.Publish(t.ctx, record)
}

func (t *Try) waitedSince(start time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.longestWait = max(t.longestWait, time.Since(start))
}
