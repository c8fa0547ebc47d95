package e2e_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// glance is how long a test watches for something that must not happen, and
// would happen at once if it did.
const glance = 600 * time.Millisecond

// requireEachOnceInKeyOrder compares the calls with the records as produced.
func requireEachOnceInKeyOrder(t *testing.T, records []*kgo.Record, c *calls) {
	t.Helper()
	want, got := map[string][]string{}, map[string][]string{}
	for _, r := range records {
		want[string(r.Key)] = append(want[string(r.Key)], string(r.Value))
	}
	for _, m := range c.all() {
		got[string(m.Key)] = append(got[string(m.Key)], m.ID)
	}
	require.Equal(t, want, got)
}

func TestEachKeyRunsInOrderThroughRetries(t *testing.T) {
	w := newWorld(t, layout{partitions: 3})
	records := series(400, 8)
	for i := 0; i < len(records); i += 9 {
		records[i].Key = nil
	}
	w.produce(records...)
	var done, keyless calls
	var busy sync.Map
	w.start(func(_ context.Context, m *adapter.Message) error {
		lane := [2]any{m.Position.Partition, string(m.Key)}
		_, overlaps := busy.LoadOrStore(lane, true)
		defer busy.Delete(lane)
		assert.False(t, overlaps, "%s ran beside another of its key", m.ID)
		switch {
		case m.Position.Offset%7 == 0 && m.Try == 1:
			return errDown
		case m.Key == nil:
			keyless.note(m)
		default:
			done.note(m)
		}
		return nil
	})
	w.waitCaughtUp()

	require.Equal(t, len(records), w.count(contract.StatusCompleted))
	var keyed []*kgo.Record
	for _, r := range records {
		if r.Key != nil {
			keyed = append(keyed, r)
		}
	}
	requireEachOnceInKeyOrder(t, keyed, &done)
	offsets := map[int32][]int64{}
	for _, m := range keyless.all() {
		offsets[m.Position.Partition] = append(offsets[m.Position.Partition], m.Position.Offset)
	}
	for _, inPartition := range offsets {
		require.IsIncreasing(t, inPartition)
	}
}

func TestOrderingDecidesWhatWaitsBehindASlowMessage(t *testing.T) {
	t.Parallel()
	for ordering, passing := range map[string][]string{
		"key":       {"other partition", "other key"},
		"partition": {"other partition"},
		"none":      {"other partition", "other key", "same key"},
	} {
		t.Run(ordering, func(t *testing.T) {
			w := newWorld(t, layout{partitions: 2})
			w.config.Ordering = ordering
			var c calls
			g := w.newGate()
			w.produceTo(0, record("a", "slow"), record("a", "same key"), record("b", "other key"))
			w.produceTo(1, record("c", "other partition"))
			w.start(c.of(g.holding("slow")))

			w.waitCalls(&c, "slow", 1)
			w.waitCount(contract.StatusCompleted, len(passing))
			w.throughout(glance, "the offset stays", func() bool { return w.committed(0) == 0 })
			require.ElementsMatch(t, append(passing, "slow"), c.ids())
			g.open()
			w.waitCaughtUp()
			require.Len(t, c.ids(), 4)
		})
	}
}

func TestConcurrencyLimitsRunningHandlers(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.config.Concurrency = 5
	var c calls
	g := w.newGate()
	w.produce(series(30, 30)...)
	r := w.start(c.of(func(ctx context.Context, _ *adapter.Message) error { return g.wait(ctx) }))

	r.waitMetric("waybill_handlers_in_flight", 5)
	w.throughout(glance, "no sixth handler starts", func() bool { return len(c.ids()) <= 5 })
	g.open()
	w.waitCount(contract.StatusCompleted, 30)
}

func TestRetryHoldsUpOnlyItsKey(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.Concurrency = 1 // a waiting retry must give up even the only slot
	var c calls
	w.produce(record("a", "failing"), record("a", "behind"), record("b", "b1"), record("b", "b2"))
	w.config.ParkAfter = 2 * time.Hour
	w.start(c.of(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "failing" {
			return adapter.RetryAfter(time.Hour, errDown)
		}
		return nil
	}))

	w.waitStatus("b2", 1, contract.StatusCompleted)
	w.throughout(glance, "the offset stays", func() bool { return w.committed(0) == 0 })
	require.Equal(t, []string{"failing", "b1", "b2"}, c.ids())
}
