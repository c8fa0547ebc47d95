//go:build kafka

package e2e_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// This moves too many bytes for `make test`, so `make test-kafka` runs it.
func TestMemoryLevelsOffWhileHalfTheKeysBackOff(t *testing.T) {
	const count, size, heap = 600, 64 << 10, "go_memstats_heap_alloc_bytes"
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		p := w.spawn(func(_ context.Context, m *adapter.Message) error {
			if m.Position.Offset%2 == 0 {
				return errDown
			}
			return nil
		}, "WAYBILL_BUFFER_BYTES=1000000", "BASIS_MESSAGE_STORE_HANDLER_RETRY_DELAY_MS=3600000", "GOGC=50")
		idle := p.metric(heap)
		records, values := series(count, 8), noise(count*size) // equal values would compress, and make a fetch large
		for i, r := range records {
			r.Value = values[i*size:][:size]
		}
		w.produce(records...)

		if scalar[bool](w, `SELECT to_regclass('waybill_waiting') IS NOT NULL`) {
			w.waitCaughtUp() // the waits are parked, and the other keys go on
			require.Equal(t, count/2, w.count(contract.StatusCompleted))
		} else {
			w.eventually("the buffer to fill", func() bool { return p.metric("waybill_buffer_used_ratio") >= 0.4 })
			w.throughout(3*glance, "polling has stopped", func() bool { return p.metric(admittedSeries) < count/4 })
		}
		// The failing keys' records alone would take twice as much.
		w.eventually("the heap to settle", func() bool { return p.metric(heap) < idle+count*size/4 })
	})
}
