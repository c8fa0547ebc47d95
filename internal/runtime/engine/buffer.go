package engine

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

// buffer is the memory budget. Each job costs its size, but no less than the
// budget's share for one record, so one number enforces both limits.
type buffer struct {
	budget, leastCost int64
	used              atomic.Int64
	// pinned is the part of used that waiting messages of a compacted topic hold.
	pinned atomic.Int64
	freed  signal
}

// jobOverhead is roughly what a job takes beside its record.
const jobOverhead = 1024

func newBuffer(bytes, records int64) *buffer {
	return &buffer{budget: bytes, leastCost: max(1, bytes/records), freed: newSignal()}
}

func (b *buffer) cost(size int) int64 { return max(int64(size)+jobOverhead, b.leastCost) }

func (b *buffer) add(cost int64) {
	if b.used.Add(cost); cost < 0 {
		b.freed.send()
	}
}

// roomPatience is how long polling waits for room before it pauses a partition.
const roomPatience = 250 * time.Millisecond

// awaitRoom returns how many records may be polled, or 0 after a short wait.
//
// The partitions that are being fetched share half of what the paused ones leave
// of the budget. While work flows, polling just keeps pace with it. When it does
// not, the fullest partition is paused, and half of the rest opens up for the
// others: a stuck key cannot starve the other partitions.
func (s *session) awaitRoom() int {
	var patience <-chan time.Time
	for {
		active, reserved := s.resumeDrained()
		window := (s.buffer.budget - reserved) / 2
		room := window - (s.buffer.used.Load() - reserved)
		if room > 0 && room >= min(window/4, s.buffer.budget/32) {
			return int(max(1, room/s.buffer.leastCost))
		}
		if patience == nil {
			patience = time.After(roomPatience)
		}
		select {
		case <-s.buffer.freed:
		case <-s.ctx.Done():
			return 0
		case <-patience:
			s.pauseFullest(active)
			return 0
		}
	}
}

// resumeDrained resumes each paused partition that would have room to spare. It
// returns the partitions being fetched, and what the others take of the budget.
func (s *session) resumeDrained() (active []*partition, reserved int64) {
	all := s.owned()
	reserved = s.buffer.pinned.Load()
	for _, p := range all {
		if p.fetchPaused {
			reserved += p.usage.Load()
		}
	}
	for _, p := range all {
		// With p active again, a quarter of the window must be free.
		if usage := p.usage.Load(); p.fetchPaused && (usage == 0 ||
			s.buffer.used.Load()-(reserved-usage) <= (s.buffer.budget-(reserved-usage))*3/8) {
			p.fetchPaused, reserved = false, reserved-usage
			s.client.ResumeFetchPartitions(map[string][]int32{s.Topic: {p.number}})
		}
		if !p.fetchPaused {
			active = append(active, p)
		}
	}
	return active, reserved
}

func (s *session) pauseFullest(active []*partition) {
	if len(active) == 0 {
		return
	}
	fullest := slices.MaxFunc(active, func(a, b *partition) int { return cmp.Compare(a.usage.Load(), b.usage.Load()) })
	// Under this lock, a pause cannot follow the resume of a new assignment.
	s.polling.Lock()
	defer s.polling.Unlock()
	if fullest.usage.Load() > 0 && !fullest.halted() {
		fullest.fetchPaused = true
		s.client.PauseFetchPartitions(map[string][]int32{s.Topic: {fullest.number}})
	}
}
