package parking

import (
	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
)

// pin keeps a parked record in memory, and its offset uncommitted.
//
// A record that may not be stored is parked by its position, and is read from Kafka
// again at its turn. On a compacted topic it could be gone by then. A record for
// which the buffer has no room goes without a pin, and is then as exposed to
// compaction as one that has not been read yet.
type pin struct {
	offset int64
	record *contract.Record // nil in an inherited pin, until the record is polled again
	cost   int64
}

// Pin keeps the record that was just parked at that position, in place of any that
// was pinned there. It reports false if there is no room.
func (k *Keys) Pin(at model.QueuePosition, record contract.Record) bool {
	k.Unpin(at)
	k.mu.Lock()
	defer k.mu.Unlock()
	p := &pin{offset: record.Offset}
	if !k.fill(p, record) {
		return false
	}
	k.addPin(at, p)
	return true
}

// Unpin lets go of the record that is pinned at that position, if there is one.
func (k *Keys) Unpin(at model.QueuePosition) {
	k.mu.Lock()
	p := k.removePin(at.Lane, at.Seq)
	k.mu.Unlock()
	k.release(p)
}

// Repin is for a polled record that an earlier owner has parked. If that owner had it
// pinned, Repin keeps the record, and reports true.
func (k *Keys) Repin(offset int64, record contract.Record) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.unpolled[offset]
	delete(k.unpolled, offset)
	return p != nil && k.fill(p, record)
}

// Pinned returns the record that is pinned at that position, or nil.
func (k *Keys) Pinned(at model.QueuePosition) *contract.Record {
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.byLane[at.Lane].pins[at.Seq]; p != nil {
		return p.record
	}
	return nil
}

// Close frees the pins' memory. The partition must commit nothing after it.
func (k *Keys) Close() {
	k.mu.Lock()
	k.closed = true
	var all []*pin
	for lane, state := range k.byLane {
		for seq := range state.pins {
			all = append(all, k.removePin(lane, seq))
		}
	}
	k.mu.Unlock()
	k.release(all...)
}

func (k *Keys) fill(p *pin, record contract.Record) bool {
	if k.closed {
		return false
	}
	cost, ok := k.buffer.Pin(record.Size())
	if ok {
		p.record, p.cost = &record, cost
	}
	return ok
}

func (k *Keys) addPin(at model.QueuePosition, p *pin) {
	state := k.byLane[at.Lane]
	if state.pins == nil {
		state.pins = map[int64]*pin{}
	}
	state.pins[at.Seq] = p
	k.set(at.Lane, state)
}

// removePin returns the pin, or nil. The caller must release it.
func (k *Keys) removePin(lane uuid.UUID, seq int64) *pin {
	state := k.byLane[lane]
	p := state.pins[seq]
	if p != nil {
		delete(state.pins, seq)
		delete(k.unpolled, p.offset)
		k.set(lane, state)
	}
	return p
}

// release must be called without k.mu, since Finish takes a lock that is held around Repin.
func (k *Keys) release(pins ...*pin) {
	for _, p := range pins {
		if p != nil && p.record != nil {
			k.finish(p.offset)
			k.buffer.Unpin(p.cost)
		}
	}
}
