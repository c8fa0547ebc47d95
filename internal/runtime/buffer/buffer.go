// Package buffer is the memory budget for records, and decides how much may be polled.
//
// The partitions that are being fetched may fill a window:
//
//	window = (budget - bytes held by paused partitions and by pins) / 2
//
// While work flows, polling keeps pace with it. When the window stays full, the
// partition that holds most is paused. With a budget of 64 MiB, one stuck partition
// thus stops at 32 MiB, and the others go on in a window of 16 MiB.
package buffer

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// overhead is roughly what a message takes in memory beside its record.
	overhead = 1024
	// patience is how long polling waits for room before it pauses a partition.
	patience = 250 * time.Millisecond
)

// Buffer is safe for concurrent use, except for AwaitRoom, which has one caller.
type Buffer struct {
	budget, leastCost int64
	used              atomic.Int64
	// pinned is the part of used that parked records of a compacted topic hold.
	pinned atomic.Int64
	freed  chan struct{}
}

// New returns a Buffer for that many bytes and records.
func New(bytes, records int64) *Buffer {
	return &Buffer{budget: bytes, leastCost: max(1, bytes/records), freed: make(chan struct{}, 1)}
}

// Budget is the limit in bytes.
func (b *Buffer) Budget() int64 { return b.budget }

// Used can exceed the budget, by the record that filled it, and by pages of parked messages and resends.
func (b *Buffer) Used() int64 { return b.used.Load() }

// Cost is what a record of that size counts for. It is never less than the budget
// divided by the limit on records, so that one sum enforces both limits.
func (b *Buffer) Cost(size int) int64 { return max(int64(size)+overhead, b.leastCost) }

// Records is how many small records fit into that many bytes, and at least 1.
func (b *Buffer) Records(bytes int64) int { return int(max(1, bytes/b.Cost(0))) }

// Take counts a cost as used. It does not refuse: polling is what stops.
func (b *Buffer) Take(cost int64) { b.used.Add(cost) }

// Free undoes Take.
func (b *Buffer) Free(cost int64) {
	b.used.Add(-cost)
	select {
	case b.freed <- struct{}{}:
	default:
	}
}

// Pin is Take for a parked record that stays in memory, and reports whether there is
// room. Pins get a quarter of the budget at most. If they could fill it, the resend
// that frees them would never be polled.
func (b *Buffer) Pin(size int) (cost int64, ok bool) {
	cost = b.Cost(size)
	if b.pinned.Load()+cost > b.budget/4 {
		return 0, false
	}
	b.pinned.Add(cost)
	b.Take(cost)
	return cost, true
}

// Unpin undoes Pin.
func (b *Buffer) Unpin(cost int64) {
	b.pinned.Add(-cost)
	b.Free(cost)
}

// Partition is a source of records whose fetching can be paused.
type Partition interface {
	// Usage is the cost of its records in memory.
	Usage() int64
	FetchPaused() bool
	PauseFetch()
	ResumeFetch()
}

// AwaitRoom returns how many bytes may be taken in. It returns 0 if ctx ends, or if no
// room came up in time, so that it paused the fullest partition.
func AwaitRoom[P Partition](ctx context.Context, b *Buffer, partitions func() []P) int64 {
	var timeout <-chan time.Time
	for {
		fetching, reserved := resumeDrained(b, partitions())
		window := (b.budget - reserved) / 2
		room := window - (b.used.Load() - reserved)
		if room > 0 && room >= min(window/4, b.budget/32) { // less than that would make for tiny polls
			return room
		}
		if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-b.freed:
		case <-ctx.Done():
			return 0
		case <-timeout:
			pauseFullest(fetching)
			return 0
		}
	}
}

// resumeDrained resumes each paused partition that would have room to spare. It returns
// the partitions that are being fetched, and the bytes that the others and the pins hold.
func resumeDrained[P Partition](b *Buffer, all []P) (fetching []P, reserved int64) {
	reserved = b.pinned.Load()
	for _, p := range all {
		if p.FetchPaused() {
			reserved += p.Usage()
		}
	}
	for _, p := range all {
		usage := p.Usage()
		others := reserved - usage
		// With p resumed, a quarter of the window must be free, or it would be paused again at once.
		if p.FetchPaused() && (usage == 0 || b.used.Load()-others <= (b.budget-others)*3/8) {
			p.ResumeFetch()
			reserved = others
		}
		if !p.FetchPaused() {
			fetching = append(fetching, p)
		}
	}
	return fetching, reserved
}

func pauseFullest[P Partition](fetching []P) {
	if len(fetching) == 0 {
		return
	}
	fullest := slices.MaxFunc(fetching, func(a, b P) int { return cmp.Compare(a.Usage(), b.Usage()) })
	if fullest.Usage() > 0 {
		fullest.PauseFetch()
	}
}
