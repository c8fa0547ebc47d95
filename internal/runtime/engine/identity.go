package engine

import (
	"sync"
	"sync/atomic"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal/model"
)

// identity is a message id that has deliveries in memory. Its gate keeps them
// from running at once.
type identity struct {
	delivery.Shared
	gate    schedule.Gate
	id      string
	members int
	// detached counts the handlers that were left running after an interrupt. Each is a member.
	detached atomic.Int32
	// first is the payload that came with the id first. A resend has no say in it.
	first model.Digest
}

type identities struct {
	mu   sync.Mutex
	byID map[string]*identity
}

// join also returns the digest of the id's first payload, if an earlier member brought one.
func (all *identities) join(e *model.Entry) (member *identity, first model.Digest) {
	all.mu.Lock()
	defer all.mu.Unlock()
	id := e.Envelope.MessageID
	member = all.byID[id]
	if member == nil {
		if all.byID == nil {
			all.byID = map[string]*identity{}
		}
		member = &identity{id: id, gate: schedule.Gate{Limit: 1}}
		all.byID[id] = member
	}
	member.members++
	first = member.first
	if !first.Readable && !e.Envelope.Replay {
		member.first = e.Digest
	}
	return member, first
}

// hasOthers reports whether the id has more than one delivery in memory.
func (all *identities) hasOthers(member *identity) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return member.members > 1
}

func (all *identities) leave(member *identity) {
	all.mu.Lock()
	defer all.mu.Unlock()
	member.members--
	if member.members == 0 {
		delete(all.byID, member.id)
	}
}

// retain is for a handler that is left running, and release for its return.
func (all *identities) retain(member *identity) {
	all.mu.Lock()
	defer all.mu.Unlock()
	member.members++
	member.detached.Add(1)
}

func (all *identities) release(member *identity) {
	member.detached.Add(-1)
	all.leave(member)
}

// routed is a polled record on its way to being a message.
type routed struct {
	record *contract.Record
	route  delivery.Route
	// unreadBytes is the size of a record that came without its value.
	unreadBytes int
}

// identify gives the records the ids that their routes have for them. A CloudEvent that the
// journal has under the id of its position keeps that: earlier releases gave it that one.
func (p *partition) identify(records []routed) {
	var events []*routed
	var formerIDs []model.ID
	for i := range records {
		r := &records[i]
		if !contract.IsCloudEventID(r.route.MessageID) {
			r.route.Identify(r.record)
			continue
		}
		events = append(events, r)
		formerIDs = append(formerIDs, model.ID(contract.DerivedID(p.engine.config.Plan.Integration, r.record)))
	}
	if len(events) == 0 {
		return
	}
	known, err := p.engine.writer.Knows(p.open, formerIDs)
	if err != nil { // the partition is halted, and its next owner reads them again
		return
	}
	for i, r := range events {
		if !known[formerIDs[i]] {
			r.route.Identify(r.record)
		}
	}
}
