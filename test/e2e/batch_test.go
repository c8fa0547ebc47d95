package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

type (
	rawBatch = adapter.Batch[[]byte]
	rawItem  = adapter.Item[[]byte]
)

// eachItem is a batch handler with one step, in which each item has the outcome that handler gives it.
func eachItem(handler adapter.HandlerFunc) *adapter.Router {
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(ctx context.Context, b *rawBatch) error {
		return b.Step(ctx, "bulk", "target", func(ctx context.Context, _ adapter.Step, items []rawItem) error {
			for _, item := range items {
				item.Fail(handler(ctx, item.Message))
			}
			return nil
		})
	})
	return &router
}

// batches notes the ids of each call of a batch handler.
type batches struct {
	mu    sync.Mutex
	calls [][]string
}

// route sends every record to handle, which may be nil.
func (c *batches) route(handle func(context.Context, *rawBatch) error) (*adapter.Router, *adapter.Route) {
	var router adapter.Router
	return &router, adapter.OnBatch(&router, "*", func(ctx context.Context, b *rawBatch) error {
		c.mu.Lock()
		c.calls = append(c.calls, idsOf(b.Items))
		c.mu.Unlock()
		if handle == nil {
			return nil
		}
		return handle(ctx, b)
	})
}

func idsOf(items []rawItem) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.ID)
	}
	return ids
}

func (c *batches) all() [][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

func (c *batches) sizes() (sizes []int) {
	for _, ids := range c.all() {
		sizes = append(sizes, len(ids))
	}
	return sizes
}

func TestBatchesFillUpWhateverTheKeys(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]int{"no keys": 0, "one key": 1, "a key for each": 200} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			records := series(200, max(keys, 1))
			for _, r := range records {
				if keys == 0 {
					r.Key = nil
				}
			}
			var c batches
			router, route := c.route(nil)
			route.Batch = adapter.BatchLimits{Items: 50, Wait: 10 * time.Second}
			r := w.launch(router)
			r.waitReady()
			for some := range slices.Chunk(records, 20) {
				w.produce(some...)
			}
			w.waitCount(contract.StatusCompleted, 200)
			require.Equal(t, []int{50, 50, 50, 50}, c.sizes())
			require.EqualValues(t, 200, r.metric("waybill_batch_items_sum"))
		})
	}
}

func TestABatchEndsAtItsBytesOrAfterItsWait(t *testing.T) {
	w := newWorld(t, layout{})
	for i, size := range []int{4000, 4000, 4000, 20_000, 10} {
		w.produce(valued("k", "m"+strconv.Itoa(i), strings.Repeat("x", size)))
	}
	var c batches
	router, route := c.route(nil)
	route.Batch = adapter.BatchLimits{Bytes: 10_000, Wait: time.Second}
	w.launch(router)
	w.waitCount(contract.StatusCompleted, 5)
	require.Equal(t, [][]string{{"m0", "m1"}, {"m2"}, {"m3"}, {"m4"}}, c.all())
}

func TestAHeldKeysQueueDrainsInBatches(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.OnFailure = "hold-key"
	records := series(300, 1)
	w.produce(records...)
	var taken calls
	r := w.launch(eachItem(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "m5" && m.Attempt == 1 {
			return adapter.Permanent(errRefused)
		}
		taken.note(m)
		return nil
	}))
	w.waitStatus("m5", 1, contract.StatusDLQ)
	w.waitCaughtUp()
	require.Equal(t, 5, w.count(contract.StatusCompleted))
	require.Empty(t, w.ledger("m6", "bulk"), "the target may have it, but must get it again")
	before, calls := len(taken.ids()), r.metric("waybill_batch_items_count")

	r.resend("m5", "{}")
	w.waitCount(contract.StatusCompleted, len(records))
	w.waitNothingParked()
	var wanted []string
	for _, record := range records[5:] {
		wanted = append(wanted, string(record.Value))
	}
	require.Equal(t, wanted, taken.ids()[before:])
	require.Less(t, r.metric("waybill_batch_items_count")-calls, 150.0)
}

func TestResendsRunInBatchesUnlessTheyAreOvertaken(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	var mended atomic.Bool
	var taken calls
	r := w.launch(eachItem(func(_ context.Context, m *adapter.Message) error {
		if m.ID != "newer" && !mended.Load() {
			return adapter.Permanent(errRefused)
		}
		taken.note(m)
		return nil
	}))
	w.produce(series(200, 100)...)
	w.waitCount(contract.StatusDLQ, 200)
	mended.Store(true)
	r.pause()
	w.produce(record("k50", "newer"))
	r.waitInMemory("newer")
	calls := r.metric("waybill_batch_items_count")
	r.operate("integrations/"+w.name+"/jobs", `{"action": "resend", "unthrottled": true}`)
	r.waitMetric(admittedSeries, 401)
	r.resume()

	w.waitCount(contract.StatusCompleted, 199)
	w.waitCaughtUp()
	require.Equal(t, []string{"newer"}, taken.ids("k50"))
	require.Equal(t, []string{"m7", "m107"}, taken.ids("k7"))
	require.Less(t, r.metric("waybill_batch_items_count")-calls, 100.0)
}

func TestAnOutageOfABulkTargetCostsFewCallsAndNoDeadLetters(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]http.HandlerFunc{
		"500": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"503": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"429": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0.2")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			w.config.MaxTries, w.config.RetryDelayMillis = 3, new(int64(1000))
			var up atomic.Bool
			var refused, accepted, items atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !up.Load() {
					refused.Add(1)
					fail(w, r)
					return
				}
				var events [][]byte
				assert.NoError(t, json.NewDecoder(r.Body).Decode(&events))
				accepted.Add(1)
				items.Add(int64(len(events)))
			}))
			t.Cleanup(server.Close)
			var c batches
			router, _ := c.route(func(ctx context.Context, b *rawBatch) error { return b.PostJSON(ctx, "bulk", server.URL) })
			w.produce(series(1000, 100)...)
			r := w.launch(router)
			r.waitLog("the brake is engaged")
			require.Less(t, refused.Load(), int64(150))

			up.Store(true)
			w.waitCount(contract.StatusCompleted, 1000)
			require.EqualValues(t, 1000, items.Load())
			require.Less(t, accepted.Load(), int64(350), "batches form again")
			t.Log(refused.Load(), "calls were refused, and", accepted.Load(), "accepted")
		})
	}
}

func TestAnItemThatTimesOutIsSingledOut(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.MaxTries = 1
	var c batches
	router, route := c.route(func(ctx context.Context, b *rawBatch) error {
		if slices.Contains(idsOf(b.Items), "m5") {
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})
	route.Timeout = 100 * time.Millisecond
	w.produce(series(16, 2)...)
	w.launch(router)
	require.Contains(t, w.waitStatus("m5", 1, contract.StatusDLQ).Error, "timed out after 100ms")
	w.waitCount(contract.StatusCompleted, 15)
}

func TestBatchesKeepToConcurrencyTenantsAndTheRateLimit(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	w.config.RateLimit = 50
	var running atomic.Int32
	var c batches
	router, route := c.route(func(_ context.Context, b *rawBatch) error {
		defer running.Add(-1)
		assert.EqualValues(t, 1, running.Add(1))
		for _, item := range b.Items {
			assert.Equal(t, len(b.Items[0].Key), len(item.Key), "a batch has two tenants")
		}
		time.Sleep(30 * time.Millisecond) // longer than the rate limit's interval
		return nil
	})
	route.Concurrency, route.Batch.Items = 1, 200
	// With a slot of the limit for each item, they would outlast the test's patience.
	w.produce(series(4000, 20)...)
	w.launch(router, adapter.WithTenants(func(r *contract.Record) string { return strconv.Itoa(len(r.Key)) }))
	w.waitCount(contract.StatusCompleted, 4000)
	require.Less(t, len(c.all()), 200)
}

func TestAPauseHoldsABatchThatIsBeingGathered(t *testing.T) {
	w := newWorld(t, layout{})
	var c batches
	router, route := c.route(nil)
	route.Batch = adapter.BatchLimits{Items: 3, Wait: 10 * time.Second}
	r := w.launch(router)
	r.waitReady()
	w.produce(record("k", "a"), record("k", "b"))
	r.waitInMemory("b")
	r.pause()
	w.produce(record("k", "c"))
	w.throughout(300*time.Millisecond, "no call", func() bool { return len(c.all()) == 0 })
	r.resume()
	w.waitCount(contract.StatusCompleted, 3)
	require.Equal(t, []string{"a", "b", "c"}, slices.Concat(c.all()...))
}

func TestAnItemOfARunningBatchCanBeSkipped(t *testing.T) {
	t.Parallel()
	for _, ignoresContext := range []bool{false, true} {
		t.Run(fmt.Sprintf("ignores its context=%t", ignoresContext), func(t *testing.T) {
			w := newWorld(t, layout{})
			w.config.MaxTries, w.config.Concurrency = 1, 1
			g := w.newGate()
			var c batches
			router, route := c.route(func(ctx context.Context, b *rawBatch) error {
				if !slices.Contains(idsOf(b.Items), "order") {
					return nil
				}
				if ignoresContext {
					ctx = t.Context()
				}
				return g.wait(ctx)
			})
			route.Batch.Wait = 500 * time.Millisecond
			w.produce(record("other", "beside"), record("k", "order"), record("k", "behind"))
			r := w.launch(router)
			w.eventually("the batch to run", func() bool { return slices.Contains(slices.Concat(c.all()...), "order") })
			r.waitInMemory("order")
			r.operate("messages/order/skip", skipBody)
			r.requireSkipped("order")
			w.produce(record("free", "later"))
			w.waitStatus("later", 1, contract.StatusCompleted)
			g.open()
			w.waitCount(contract.StatusCompleted, 3)
			require.Zero(t, w.kafka.Count(w.dlq))
		})
	}
}

func TestRebalancesRepeatNoItem(t *testing.T) {
	onBothStores(t, layout{partitions: 6}, func(t *testing.T, w *world) {
		w.config.Concurrency = 2
		records := series(3000, 60)
		w.produce(records...)
		var done calls
		hurry := w.newGate()
		join := func() *replica {
			var own batches
			router, route := own.route(func(ctx context.Context, b *rawBatch) error {
				ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
				defer cancel()
				_ = hurry.wait(ctx)
				for _, item := range b.Items {
					done.note(item.Message)
				}
				return nil
			})
			route.Batch.Items = 7
			r := w.launch(router)
			w.eventually("the new replica to take a share", func() bool { return len(own.all()) >= 3 })
			return r
		}
		first := join()
		join()
		first.stop()
		hurry.open()
		w.waitCaughtUp()
		requireEachOnceInKeyOrder(t, records, &done)
	})
}

func TestItemsBehindADeadLetterRunAgainWithItAfterACrash(t *testing.T) {
	w := newWorld(t, layout{})
	w.produce(record("k", "before"), record("k", "refused"), record("k", "behind"))
	undo := w.reject("bip_message_log", "NEW.status = 'DLQ'", "53100")
	p := w.spawn(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "refused" {
			return errRefused
		}
		return nil
	}, batchVariable+"=on", "WAYBILL_SESSION_TIMEOUT=2s")
	w.deadLetters(1)
	p.kill()
	undo()

	var taken calls
	w.launch(eachItem(taken.of(succeed)))
	w.waitCount(contract.StatusCompleted, 3)
	require.Equal(t, []string{"refused", "behind"}, taken.ids())
}

func TestOneBadItemDoesNotEngageTheBrakeWhileTheOtherHalvesAreSlow(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.MaxTries = 1
	slow := w.newGate()
	var c batches
	router, route := c.route(func(ctx context.Context, b *rawBatch) error {
		if slices.Contains(idsOf(b.Items), "m255") {
			return context.DeadlineExceeded
		}
		return slow.wait(ctx)
	})
	route.Batch = adapter.BatchLimits{Items: 256, Wait: 10 * time.Second}
	w.produce(series(256, 256)...)
	r := w.launch(router)
	w.waitStatus("m255", 1, contract.StatusDLQ)
	slow.open()
	w.waitCount(contract.StatusCompleted, 255)
	require.NotContains(t, r.log(), "the brake is engaged")
}

func TestAnItemThatFailsAloneKeepsItsTries(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.MaxTries = 3
	var c batches
	router, _ := c.route(func(_ context.Context, b *rawBatch) error {
		if slices.Contains(idsOf(b.Items), "m200") {
			return errors.New("one of them is wrong")
		}
		return nil
	})
	w.produce(series(500, 10)...)
	r := w.launch(router)
	require.Equal(t, 2, w.waitStatus("m200", 1, contract.StatusDLQ).Retries)
	w.waitCount(contract.StatusCompleted, 499)
	require.EqualValues(t, 2, r.metric("waybill_retries_total"))
	require.Positive(t, r.metric("waybill_batch_splits_total"))
	require.Less(t, len(c.all()), 50)
	t.Log(c.sizes())
}

// inspectedError calls a function whenever it is looked into.
type inspectedError func()

func (inspectedError) Error() string { return "refused" }

func (inspected inspectedError) Unwrap() error {
	inspected()
	return nil
}

func TestAStopBetweenTheResultsOfTwoItemsLosesNeither(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.DrainTimeout = 50 * time.Millisecond
	watching, concluding, cancelled := make(chan struct{}), make(chan struct{}), make(chan struct{})
	conclude := sync.OnceFunc(func() { close(concluding) })
	var router adapter.Router
	router.Add("watch", adapter.HandlerFunc(func(ctx context.Context, _ *adapter.Message) error {
		close(watching)
		<-ctx.Done()
		close(cancelled)
		return ctx.Err()
	}))
	adapter.OnBatch(&router, "item", func(ctx context.Context, _ *rawBatch) error {
		return inspectedError(func() {
			if ctx.Err() != nil { // the call is over, and the first item is being given its result
				conclude()
				<-cancelled
			}
		})
	}).Batch = adapter.BatchLimits{Items: 2, Wait: 10 * time.Second}
	w.produce(bare("k", "first", "ce_type", "item"), bare("k", "second", "ce_type", "item"), bare("other", "third", "ce_type", "watch"))
	r := w.launch(&router)
	<-watching
	<-concluding
	r.stop()
	require.Zero(t, w.committed(0))

	w.start(succeed)
	w.waitCount(contract.StatusCompleted, 3)
}
