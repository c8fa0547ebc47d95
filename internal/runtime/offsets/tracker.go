package offsets

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
)

// Tracker follows the records of one partition from fetch to finish. Its memory
// depends on the number of unfinished records, not on the gaps between offsets.
// It is not safe for concurrent use.
type Tracker struct {
	open      []entry // ascending; the first is always unfinished
	finished  int     // entries in open that are finished
	next      int64
	inherited Set
}

type entry struct {
	offset   int64
	finished bool
}

// Checkpoint is what a commit says: everything below Offset is finished, and so
// is everything in Beyond.
type Checkpoint struct {
	Offset int64
	Beyond Set
	Stamp  Stamp
	// TopicID is that of the topic whose offsets these are, or zero if it has none. Most brokers take
	// a commit by the topic's name, so one can reach a topic that has been created again.
	TopicID uuid.UUID
}

// Stamp names the journal write that a commit relies on. A journal that lacks
// that write has gone back in time. It is zero on the contract's tables alone.
type Stamp struct{ Epoch, Serial int64 }

// Covers reports whether the next owner would pass over that offset.
func (c Checkpoint) Covers(offset int64) bool {
	return offset < c.Offset || c.Beyond.Contains(offset)
}

// Equal reports whether two checkpoints say the same.
func (c Checkpoint) Equal(other Checkpoint) bool {
	return c.Offset == other.Offset && c.Stamp == other.Stamp && slices.Equal(c.Beyond, other.Beyond)
}

// NewTracker continues from an earlier owner's checkpoint.
func NewTracker(from Checkpoint) *Tracker {
	return &Tracker{next: from.Offset, inherited: from.Beyond}
}

// Next is the offset after the last one seen.
func (t *Tracker) Next() int64 { return t.next }

// Inherited reports whether an earlier owner finished that offset.
func (t *Tracker) Inherited(offset int64) bool { return t.inherited.Contains(offset) }

// Begin notes a record that holds back the commit until Finish. Offsets given
// to Begin and Pass must rise.
func (t *Tracker) Begin(offset int64) {
	t.open = append(t.open, entry{offset: offset})
	t.Pass(offset)
}

// Pass notes an offset that needs no work, such as a transaction marker.
func (t *Tracker) Pass(offset int64) { t.next = offset + 1 }

// Finish notes that a record no longer holds back the commit.
func (t *Tracker) Finish(offset int64) {
	i, found := slices.BinarySearchFunc(t.open, offset, func(s entry, o int64) int { return cmp.Compare(s.offset, o) })
	if !found || t.open[i].finished {
		return
	}
	t.open[i].finished = true
	t.finished++
	for len(t.open) > 0 && t.open[0].finished {
		t.open = t.open[1:]
		t.finished--
	}
	if t.finished > len(t.open)/2 {
		t.open = slices.DeleteFunc(t.open, func(s entry) bool { return s.finished })
		t.finished = 0
	}
}

// Watermark is the lowest unfinished offset.
func (t *Tracker) Watermark() int64 {
	if len(t.open) > 0 {
		return t.open[0].offset
	}
	return t.next
}

// Checkpoint returns what may be committed now.
func (t *Tracker) Checkpoint() Checkpoint {
	c := Checkpoint{Offset: t.Watermark()}
	from := c.Offset
	for _, s := range t.open {
		if !s.finished {
			c.Beyond = c.Beyond.extend(Range{from, s.offset})
			from = s.offset + 1
		}
	}
	c.Beyond = c.Beyond.extend(Range{from, t.next})
	for _, r := range t.inherited {
		c.Beyond = c.Beyond.extend(Range{max(r.First, t.next), r.End})
	}
	return c
}
