package registry

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/format"
)

// slowSource takes a second to give the number of its calls, or its failure.
type slowSource struct {
	calls   atomic.Int64
	failure error
}

func (s *slowSource) load(int) (int64, int, error) {
	call := s.calls.Add(1)
	time.Sleep(time.Second)
	return call, 1, s.failure
}

func ended(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func TestOneFetchServesAllWaitersAndOutlivesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source slowSource
		c := newCache(source.load, 0)
		_, err := c.get(ended(t), 1)
		require.True(t, format.IsUnavailable(err))
		synctest.Wait()
		require.Zero(t, source.calls.Load())

		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err = c.get(impatient, 1)
		require.True(t, format.IsUnavailable(err))

		var waiters sync.WaitGroup
		for range 100 {
			waiters.Go(func() {
				_, err := c.get(t.Context(), 1)
				assert.NoError(t, err)
			})
		}
		waiters.Wait()
		_, err = c.get(ended(t), 1)
		require.NoError(t, err)
		require.EqualValues(t, 1, source.calls.Load())
	})
}

func TestInAnOutageOnlyOneCallerWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := slowSource{failure: format.Unavailable(errors.New("down"))}
		c := newCache(source.load, 0)
		_, _ = c.get(t.Context(), 1)
		time.Sleep(outageMaxAge)
		var prober sync.WaitGroup
		prober.Go(func() { _, _ = c.get(t.Context(), 1) })
		synctest.Wait()

		began := time.Now()
		_, err := c.get(t.Context(), 1)
		require.EqualError(t, err, "down")
		require.Zero(t, time.Since(began))
		prober.Wait()
		require.EqualValues(t, 2, source.calls.Load())
	})
}

func TestAnOldValueServesUntilANewOneComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source slowSource
		c := newCache(source.load, time.Minute)
		get := func() int64 {
			value, err := c.get(t.Context(), 1)
			require.NoError(t, err)
			time.Sleep(2 * time.Minute)
			c.mu.Lock() // orders the loading before the next change to source
			defer c.mu.Unlock()
			return value
		}
		require.EqualValues(t, 1, get())
		source.failure = format.Unavailable(errors.New("down"))
		require.EqualValues(t, 1, get())
		source.failure = nil
		require.EqualValues(t, 1, get())
		require.EqualValues(t, 3, get())
	})
}

func TestTheCacheIsBoundedAndGarbageEvictsNothing(t *testing.T) {
	size := 1
	c := newCache(func(key int) (int, int, error) {
		if key < 0 {
			return 0, 0, errors.New("unknown")
		}
		return key, size, nil
	}, 0)
	fill := func(from, count int) {
		for key := from; key < from+count; key++ {
			_, _ = c.get(t.Context(), key)
			_, _ = c.get(t.Context(), 0)
		}
	}
	fill(1, 2*maxEntries)
	require.Len(t, c.entries, maxEntries)

	fill(-2*maxFailures, maxFailures+10)
	require.Len(t, c.failures, maxFailures)
	require.Len(t, c.entries, maxEntries)

	size = maxBytes / 4
	fill(3*maxEntries, 10)
	require.LessOrEqual(t, c.bytes, maxBytes)
	require.LessOrEqual(t, len(c.entries), maxEntries/2)
}
