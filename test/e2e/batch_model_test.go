package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

// itemFate is what a bulk target does with a record.
type itemFate string

const (
	itemTaken      itemFate = "taken"
	itemBusyOnce   itemFate = "busy once"
	itemParkedOnce itemFate = "parked once"
	itemSnoozed    itemFate = "snoozed once"
	itemDiscarded  itemFate = "discarded"
	itemRefused    itemFate = "refused"
	itemPoison     itemFate = "fails its batch"
	itemPanics     itemFate = "panics"
	itemGarbled    itemFate = "garbled"
	itemSingle     itemFate = "of another route"
)

type scripted struct {
	N    int
	Key  string
	Fate itemFate
}

func (s scripted) id() string { return "m" + strconv.Itoa(s.N) }

func (s scripted) dies() bool {
	return s.Fate == itemRefused || s.Fate == itemPoison || s.Fate == itemPanics || s.Fate == itemGarbled
}

// bulkTarget goes on after an item that it fails, as a search index does, and drops no repeat.
type bulkTarget struct {
	t  *testing.T
	mu sync.Mutex
	// seen has all that it has taken or failed, and taken only the first, both by key and in order.
	seen, taken map[string][]int
	failed      map[int]bool
	running     map[string]bool
	largest     int
}

func (g *bulkTarget) enter(keys []string) (leave func()) {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, key := range keys {
		assert.False(g.t, g.running[key], "the key %q is in two calls", key)
		g.running[key] = true
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, key := range keys {
			g.running[key] = false
		}
	}
}

func (g *bulkTarget) apply(s scripted) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.seen[s.Key] = append(g.seen[s.Key], s.N)
	once := map[itemFate]error{
		itemBusyOnce:   errors.New("busy"),
		itemParkedOnce: adapter.RetryAfter(110*time.Millisecond, errors.New("locked")),
		itemSnoozed:    adapter.Snooze(0),
	}
	switch {
	case s.Fate == itemRefused:
		return adapter.Permanent(errors.New("refused"))
	case s.Fate == itemDiscarded:
		return adapter.Discard("not wanted")
	case once[s.Fate] != nil && !g.failed[s.N]:
		g.failed[s.N] = true
		return once[s.Fate]
	}
	g.taken[s.Key] = append(g.taken[s.Key], s.N)
	return nil
}

func (g *bulkTarget) handle(ctx context.Context, b *adapter.Batch[scripted]) error {
	var keys []string
	for _, item := range b.Items {
		keys = append(keys, item.Event.Key)
	}
	defer g.enter(keys)()
	g.mu.Lock()
	g.largest = max(g.largest, len(b.Items))
	g.mu.Unlock()
	return b.Step(ctx, "index", "search", func(_ context.Context, _ adapter.Step, items []adapter.Item[scripted]) error {
		for _, item := range items {
			switch item.Event.Fate {
			case itemPoison:
				return adapter.Permanent(errors.New("the request is malformed"))
			case itemPanics:
				panic("out of range")
			}
		}
		for _, item := range items {
			item.Fail(g.apply(item.Event))
		}
		return nil
	})
}

func scriptBatches(random *rand.Rand, count, keys int) (script []scripted, records []*kgo.Record) {
	fates := []itemFate{itemBusyOnce, itemDiscarded, itemRefused, itemPoison, itemPanics, itemGarbled, itemSingle}
	if keys > 0 { // a record without a key loses its place when it is parked
		fates = append(fates, itemParkedOnce, itemSnoozed)
	}
	for n := range count {
		s := scripted{N: n, Fate: itemTaken}
		if keys > 0 {
			s.Key = "k" + strconv.Itoa(random.IntN(keys))
		}
		if random.IntN(100) < 8 {
			s.Fate = fates[random.IntN(len(fates))]
		}
		r := record(s.Key, s.id(), contract.HeaderEventType, "bulk")
		r.Value, _ = json.Marshal(s)
		switch s.Fate {
		case itemGarbled:
			r.Value = r.Value[1:]
		case itemSingle:
			r.Headers[1].Value = []byte("single")
		}
		script, records = append(script, s), append(records, r)
	}
	return script, records
}

func TestBatchesKeepOrderAndOutcomesAtTheTarget(t *testing.T) {
	t.Parallel()
	for seed, keys := range []int{0, 1, 10, 200} {
		t.Run(fmt.Sprintf("%d keys", keys), func(t *testing.T) {
			onBothStores(t, layout{partitions: min(keys, 3)}, func(t *testing.T, w *world) {
				checkBatchModel(t, w, rand.New(rand.NewPCG(uint64(seed), 1)), keys)
			})
		})
	}
}

func checkBatchModel(t *testing.T, w *world, random *rand.Rand, keys int) {
	w.config.MaxTries, w.config.ParkAfter = 2, 100*time.Millisecond
	script, records := scriptBatches(random, 300, keys)
	w.produce(records...)
	g := &bulkTarget{t: t, seen: map[string][]int{}, taken: map[string][]int{}, failed: map[int]bool{}, running: map[string]bool{}}
	var router adapter.Router
	adapter.OnBatch(&router, "bulk", g.handle).Batch.Items = 50
	adapter.On(&router, "single", func(_ context.Context, _ *adapter.Message, s scripted) error {
		defer g.enter([]string{s.Key})()
		return g.apply(s)
	})
	r := w.launch(&router)

	wanted := map[string][]int{}
	dead := 0
	for _, s := range script {
		switch {
		case s.dies():
			dead++
		case s.Fate != itemDiscarded:
			wanted[s.Key] = append(wanted[s.Key], s.N)
		}
	}
	w.waitCount(contract.StatusDLQ, dead)
	w.waitCount(contract.StatusCompleted, len(script)-dead)
	w.waitCaughtUp()
	r.stop()

	require.Len(t, w.deadLetters(dead), dead)
	require.Greater(t, g.largest, 10)
	for _, s := range script {
		row := w.logRow(s.id())
		require.Equal(t, s.dies(), row.Status == contract.StatusDLQ, "%+v: %s", s, row.Error)
		if s.Fate == itemTaken {
			require.Zero(t, row.Retries, "%+v has paid for another's failure", s)
		}
	}
	for key, taken := range g.taken {
		var lastTimes []int
		for i, n := range taken {
			if !slices.Contains(taken[i+1:], n) {
				lastTimes = append(lastTimes, n)
			}
		}
		require.Equal(t, wanted[key], lastTimes, "the key %q", key)
		requireRepeatsFollowARetry(t, script, g.seen[key])
	}
	require.Len(t, g.taken, len(wanted))
}

// requireRepeatsFollowARetry lets a record that was taken come again only after an earlier one has.
func requireRepeatsFollowARetry(t *testing.T, script []scripted, seen []int) {
	t.Helper()
	last := map[int]int{}
	for i, n := range seen {
		if before, repeats := last[n]; repeats && script[n].Fate == itemTaken {
			require.True(t, slices.ContainsFunc(seen[before:i], func(other int) bool { return other < n }), "m%d came again in %v", n, seen)
		}
		last[n] = i
	}
}
