package ratelimit_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/internal/runtime/ratelimit"
)

// shared is one Reserve for all replicas, with a round trip of a millisecond.
func shared() ratelimit.Reserve {
	var mu sync.Mutex
	reserve := ratelimit.Share(func() float64 { return 1 })
	return func(ctx context.Context, slots int64, interval time.Duration) (ratelimit.Run, error) {
		time.Sleep(time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		return reserve(ctx, slots, interval)
	}
}

// replica has workers, each of which pauses between its calls.
type replica struct {
	workers int
	pause   time.Duration
}

func countCalls(length time.Duration, perSecond float64, reserve ratelimit.Reserve, replicas []replica) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	var calls atomic.Int64
	var running sync.WaitGroup
	for _, r := range replicas {
		limiter := ratelimit.New(perSecond, reserve)
		for range r.workers {
			running.Go(func() {
				for limiter.Wait(ctx) == nil && ctx.Err() == nil {
					calls.Add(1)
					time.Sleep(r.pause)
				}
			})
		}
	}
	running.Wait()
	return float64(calls.Load())
}

func TestReplicasTogetherReachTheLimitAndKeepToIt(t *testing.T) {
	busy, serial, light := replica{workers: 64}, replica{workers: 1}, replica{workers: 1, pause: 300 * time.Millisecond}
	for _, perSecond := range []float64{0.05, 1, 20, 5000} {
		for _, replicas := range [][]replica{{busy}, {serial}, {busy, busy, busy}, {busy, light, light}} {
			synctest.Test(t, func(t *testing.T) {
				length := max(2*time.Second, time.Duration(100/perSecond*float64(time.Second)))
				allowed := perSecond * length.Seconds()
				calls := countCalls(length, perSecond, shared(), replicas)
				assert.LessOrEqual(t, calls, allowed+1, "%v a second on %v", perSecond, replicas)
				assert.GreaterOrEqual(t, calls, 0.95*allowed, "%v a second on %v", perSecond, replicas)
			})
		}
	}
}

func TestAShareIsThatPartOfTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quarter := ratelimit.Share(func() float64 { return 0.25 })
		assert.InDelta(t, 50, countCalls(10*time.Second, 20, quarter, []replica{{workers: 8}}), 1)
	})
}

func TestIdleTimeBuysNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := ratelimit.New(1000, shared())
		for range 3 {
			start := time.Now()
			for range 150 {
				assert.NoError(t, limiter.Wait(t.Context()))
			}
			assert.GreaterOrEqual(t, time.Since(start), 149*time.Millisecond)
			time.Sleep(time.Minute)
		}
	})
}
