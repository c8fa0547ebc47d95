package engine

import (
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// holds is what a partition keeps in memory of its waiting messages: 24 bytes a
// held key, and nothing for the messages behind it. It is under partition.mu.
type holds struct {
	// held has the last seq in each queue.
	held map[uuid.UUID]int64
	// looking holds the lanes that have a look in the scheduler.
	looking map[uuid.UUID]struct{}

	// Compaction can remove a record that waits by position at any time. On such
	// a topic the record stays in memory, and its offset uncommitted.
	pins map[uuid.UUID]map[int64]*pin
	// unread are the inherited pins whose record has not been polled again yet.
	unread map[int64]*pin
}

type pin struct {
	offset int64
	record *contract.Record // nil until it is polled again
	cost   int64
}

func (p *partition) inheritHolds(left writer.Inheritance) {
	for lane, last := range left.Held {
		if !isSolo(lane) {
			p.held[lane] = last
		}
	}
	p.pins, p.unread = map[uuid.UUID]map[int64]*pin{}, map[int64]*pin{}
	if p.session.cleanup.Compacted {
		for offset, slot := range left.Uncommitted {
			p.unread[offset] = &pin{offset: offset}
			p.setPin(slot, p.unread[offset])
		}
	}
}

func (p *partition) isHeld(lane uuid.UUID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, held := p.held[lane]
	return held
}

// hold notes that the job parks, and returns its place in the queue.
func (p *partition) hold(j *job) (seq int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, held := p.held[j.waitLane]
	if !held {
		last = -1
	}
	switch {
	case j.slot != nil:
		seq = j.slot.Seq
	case j.Inbox != nil:
		seq = p.lease.SeqAfter(last)
	default:
		seq = p.lease.SeqOf(j.Record.Offset)
	}
	if !isSolo(j.waitLane) {
		p.held[j.waitLane] = max(last, seq)
	}
	return seq
}

// catchUp brings memory in line with the head of a lane's queue.
func (p *partition) catchUp(lane uuid.UUID, page writer.Page) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for seq, pinned := range p.pins[lane] {
		if page.Empty || seq < page.FirstSeq {
			p.unpin(pinned)
			delete(p.pins[lane], seq)
		}
	}
	if page.Empty {
		delete(p.held, lane)
		delete(p.pins, lane)
	}
}

// pin keeps a record that has just parked, if it needs that, and reports so.
func (p *partition) pin(j *job, o *model.Outcome) bool {
	s := p.session
	if !s.cleanup.Compacted || o.Wait == nil {
		return false
	}
	slot, needed := p.lease.QueuePosition(j.waitLane, o.Wait.Seq), o.Wait.State != model.WaitFailed && s.writer.ParksByPosition(o)
	if j.Inbox != nil && needed {
		return false // it has no offset to hold back, and the pin of its earlier attempt serves it too
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	pinned := &pin{offset: j.Record.Offset}
	p.setPin(slot, pinned) // even if it stays empty: a resend's record replaces the earlier one
	if needed && p.fill(pinned, j.Record) {
		return true
	}
	delete(p.pins[slot.Lane], slot.Seq)
	return false
}

// repin keeps a polled record that an earlier owner had pinned, and reports so.
func (p *partition) repin(r *kgo.Record) bool {
	pinned := p.unread[r.Offset]
	delete(p.unread, r.Offset)
	return pinned != nil && p.fill(pinned, broker.CopyRecord(r, p.lease.TopicID()))
}

// fill gives a pin its record. Pins get a quarter of the buffer and no more, or
// the resend that frees them could never be polled. A record beyond that waits
// by position alone, as exposed to compaction as one that is not read yet.
func (p *partition) fill(pinned *pin, record contract.Record) bool {
	buffer := p.session.buffer
	cost := buffer.cost(record.Size())
	if buffer.pinned.Load()+cost > buffer.budget/4 || p.owned.Err() != nil {
		return false
	}
	pinned.record, pinned.cost = &record, cost
	buffer.pinned.Add(cost)
	buffer.add(cost)
	return true
}

func (p *partition) setPin(slot model.QueuePosition, pinned *pin) {
	if p.pins[slot.Lane] == nil {
		p.pins[slot.Lane] = map[int64]*pin{}
	}
	if replaced := p.pins[slot.Lane][slot.Seq]; replaced != nil {
		p.unpin(replaced)
	}
	p.pins[slot.Lane][slot.Seq] = pinned
}

func (p *partition) unpin(pinned *pin) {
	delete(p.unread, pinned.offset)
	if pinned.record != nil {
		p.tracker.Finish(pinned.offset)
		p.session.buffer.pinned.Add(-pinned.cost)
		p.session.buffer.add(-pinned.cost)
	}
}

// unpinAll frees the memory of a partition that commits nothing more.
func (p *partition) unpinAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for lane, pins := range p.pins {
		for _, pinned := range pins {
			p.unpin(pinned)
		}
		delete(p.pins, lane)
	}
}

func (p *partition) pinnedRecord(slot model.QueuePosition) *contract.Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pinned := p.pins[slot.Lane][slot.Seq]; pinned != nil {
		return pinned.record
	}
	return nil
}
