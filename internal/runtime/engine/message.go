package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/parking"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// source is where a message was read from.
type source int

const (
	// fromTopic is a polled record. It is the only kind with an offset to commit.
	fromTopic source = iota
	// fromInbox is a resend that came through the journal.
	fromInbox
	// fromQueue is a parked message whose turn has come.
	fromQueue
)

// message is the task of handling one record. Its Delivery has the record, what the
// journal knows of it, and its tries. The rest says where it stands in the engine.
type message struct {
	taskState
	delivery.Delivery
	source   source
	identity *identity

	// queue is the lane that it would be parked in. That is its scheduler lane, except for
	// a record without a key: in memory that keeps its partition's order, but when it is
	// parked it holds nothing up.
	queue uuid.UUID
	// position is its place in that queue, or nil. A message from a queue has one, and so
	// does a resend that has taken the place of its earlier attempt.
	position *model.QueuePosition
	// drain is what took it from its queue. Only a message from a queue has one.
	drain *parking.Drain
	// heldQueue means that it has had a turn before, and has held up its queue since.
	heldQueue bool
	// triedPosition is the last place that it tried to take over.
	triedPosition model.QueuePosition

	// preset is the verdict on a message that must not run, such as one whose record is
	// gone. Its Kind is empty otherwise.
	preset delivery.Verdict
	// awaitsDLQ means that it is being parked with its verdict, because the DLQ does not take it.
	awaitsDLQ bool
	// refreshedAt is when its facts were last read again.
	refreshedAt time.Time
	// barrier is what it has to wait for before they can be, or nil.
	barrier *writer.Barrier
	// notOvertaken means that its key was found to have no newer completed message.
	notOvertaken bool

	// call is the latest that it was part of.
	call *call
	// hasWaited means that it comes back from a wait in memory.
	hasWaited bool
	// followers have run behind it in its batch, and are settled once it has left.
	followers []try
	// isRecorded means that its outcome is durable.
	isRecorded bool

	// interruptedUntil is when an operator's request to interrupt it lapses, or nil.
	interruptedUntil atomic.Pointer[time.Time]

	// These are for reports on stalls, which any goroutine may make.
	handlerStarted atomic.Int64 // Unix nanoseconds, or 0 while the handler is not running
	waitsFor       atomic.Pointer[wait]
	replacingEntry sync.Mutex // a report holds it to read the Entry: see admitLocked and lookUp
}

// wait is what a message is waiting for, when that is not its turn or its handler.
type wait struct {
	what    string
	failure string
	until   time.Time
	// snoozed means that the handler has asked for the wait, so it is no stall.
	snoozed bool
}

var (
	waitsForJournal    = &wait{what: "waits for its journal row"}
	waitsForSchema     = &wait{what: "waits for its schema"}
	waitsForEarlier    = &wait{what: "has run, and waits for the outcome of an earlier message of its key"}
	waitsForEarlierRow = &wait{what: "waits for the journal row of an earlier message of its key"}
	waitsForCommit     = &wait{what: "waits for its offset to be committed"}
)

func (e *Engine) newMessage(p *partition, from source, record contract.Record, route delivery.Route) *message {
	m := &message{taskState: taskState{partition: p, cost: e.buffer.Cost(record.Size())}, source: from}
	m.Init(e.config.Plan, record, route)
	m.Store = p
	e.join(m)
	m.setGates()
	return m
}

// join has the message share its id's live state from here on. That must begin before
// the journal is read, or it could miss a step that is recorded in between.
func (e *Engine) join(m *message) {
	m.Digest = e.writer.DigestOf(m.Envelope.MessageID, m.Record.Value)
	m.Digest.Readable = m.Digest.Readable && m.UnreadBytes == 0
	m.identity, m.FirstInMemory = e.identities.join(&m.Entry)
	m.Shared = &m.identity.Shared
}

// setGates tells the scheduler of the id and the route. The message must neither wait in its lane nor have a worker.
func (m *message) setGates() {
	m.scheduled.Tenant = m.Route.Tenant
	m.scheduled.Group = m.Route.Batch
	m.scheduled.Gates = [2]*schedule.Gate{&m.identity.gate, m.Route.Gate}
}

func (m *message) setLane(lane uuid.UUID) {
	m.scheduled.Lane = laneKey{m.partition.name, lane}
	m.queue = lane
}

// mustQueue reports whether the message has to be parked behind others of its key.
func (m *message) mustQueue() bool { return m.position == nil && m.partition.keys.IsHeld(m.queue) }

// holdsKey reports whether later records wait for the message once it is parked.
func (m *message) holdsKey() bool { return !parking.IsSolo(m.queue) }

// hasID is for any goroutine.
func (m *message) hasID(id model.ID) bool {
	m.replacingEntry.Lock()
	defer m.replacingEntry.Unlock()
	return m.ID == id
}
