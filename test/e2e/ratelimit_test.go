package e2e_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
)

func TestTheRateLimitHoldsAsReplicasComeAndGo(t *testing.T) {
	onBothStores(t, layout{partitions: 4}, func(t *testing.T, w *world) {
		const perSecond = 40
		w.config.RateLimit = perSecond
		var mu sync.Mutex
		var times []time.Time
		var made [2]int
		handler := func(replica int) adapter.HandlerFunc {
			return func(context.Context, *adapter.Message) error {
				mu.Lock()
				defer mu.Unlock()
				times = append(times, time.Now())
				made[replica]++
				return nil
			}
		}
		waitForCalls := func(replica, more int) {
			mu.Lock()
			want := made[replica] + more
			mu.Unlock()
			w.eventually("a replica has made its calls", func() bool {
				mu.Lock()
				defer mu.Unlock()
				return made[replica] >= want
			})
		}
		w.produce(series(3000, 3000)...)
		first := w.start(handler(0))
		waitForCalls(0, 20)
		second := w.start(handler(1))
		waitForCalls(1, 80)
		first.stop()
		waitForCalls(1, 40)
		second.stop()

		// The margin is for calls that start late on a busy machine. Two limits would allow twice as many.
		const window, allowed = 3 * time.Second, 3 * perSecond * 5 / 4
		for i, from := range times {
			end, _ := slices.BinarySearchFunc(times, from.Add(window), time.Time.Compare)
			require.LessOrEqual(t, end-i, allowed)
		}
	})
}
