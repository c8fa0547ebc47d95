package buffer

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

type partition struct {
	buffer *Buffer
	usage  atomic.Int64
	paused bool
}

func (p *partition) Usage() int64      { return p.usage.Load() }
func (p *partition) FetchPaused() bool { return p.paused }
func (p *partition) PauseFetch()       { p.paused = true }
func (p *partition) ResumeFetch()      { p.paused = false }

func (p *partition) take(cost int64) {
	p.usage.Add(cost)
	p.buffer.Take(cost)
}

func (p *partition) free(cost int64) {
	p.usage.Add(-cost)
	p.buffer.Free(cost)
}

// withBuffer has 64 MiB for 64 records, and gives the room in MiB.
func withBuffer(t *testing.T, test func(t *testing.T, a, b *partition, room func() int)) {
	synctest.Test(t, func(t *testing.T) {
		buffer := New(64*mib, 64)
		all := []*partition{{buffer: buffer}, {buffer: buffer}}
		test(t, all[0], all[1], func() int { return int(AwaitRoom(t.Context(), buffer, func() []*partition { return all }) / mib) })
	})
}

func TestPollingKeepsPaceWithWork(t *testing.T) {
	withBuffer(t, func(t *testing.T, a, _ *partition, room func() int) {
		require.Equal(t, 32, room())
		a.take(32 * mib)
		start := time.Now()
		time.AfterFunc(10*time.Millisecond, func() { a.free(mib) }) // too little to be worth a poll
		time.AfterFunc(20*time.Millisecond, func() { a.free(4 * mib) })
		assert.Equal(t, 5, room())
		assert.Equal(t, 20*time.Millisecond, time.Since(start))
		assert.False(t, a.paused)
	})
}

func TestAStuckPartitionIsPausedAndLeavesRoomForTheOthers(t *testing.T) {
	withBuffer(t, func(t *testing.T, stuck, other *partition, room func() int) {
		stuck.take(32 * mib)
		start := time.Now()
		require.Zero(t, room())
		assert.Equal(t, patience, time.Since(start))
		assert.Equal(t, []bool{true, false}, []bool{stuck.paused, other.paused})
		assert.Equal(t, 16, room())

		stuck.free(7 * mib)
		room()
		assert.True(t, stuck.paused, "it would fill its window again at once")
		stuck.free(mib)
		assert.Equal(t, 8, room())
		assert.False(t, stuck.paused)
	})
}

func TestPinsLeaveRoomToPoll(t *testing.T) {
	withBuffer(t, func(t *testing.T, a, _ *partition, room func() int) {
		var costs []int64
		for cost, ok := a.buffer.Pin(1); ok; cost, ok = a.buffer.Pin(1) {
			costs = append(costs, cost)
		}
		assert.Len(t, costs, 16)
		assert.Equal(t, 24, room())
		for _, cost := range costs {
			a.buffer.Unpin(cost)
		}
		assert.Zero(t, a.buffer.Used())
	})
}

func TestAStopEndsTheWait(t *testing.T) {
	withBuffer(t, func(t *testing.T, a, _ *partition, _ func() int) {
		a.take(32 * mib)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.Zero(t, AwaitRoom(ctx, a.buffer, func() []*partition { return []*partition{a} }))
		assert.False(t, a.paused)
	})
}
