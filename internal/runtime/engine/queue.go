package engine

import (
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/parking"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// queueFetch is the task of taking the next page from a key's queue. It puts the page's
// messages at the front of the lane, with another queueFetch behind them. New records of
// the key thus wait until the queue is empty, or held up again.
type queueFetch struct {
	taskState
	drain *parking.Drain
	// updateOnly takes no messages. It only brings the key's state and due time up to
	// date, and leaves the queue to pollDueWork, which limits how many are drained at once.
	updateOnly bool
}

func newQueueFetch(p *partition, lane uuid.UUID, drain *parking.Drain) *queueFetch {
	f := &queueFetch{taskState: taskState{partition: p}, drain: drain}
	f.scheduled.Lane = laneKey{p.name, lane}
	f.scheduled.Urgent = true
	return f
}

// startDrain schedules the first fetch from a queue, unless that is being drained already,
// and reports whether it did.
func (e *Engine) startDrain(p *partition, lane uuid.UUID, updateOnly bool) bool {
	return p.keys.StartDrain(lane, func(drain *parking.Drain) {
		f := newQueueFetch(p, lane, drain)
		f.updateOnly = updateOnly
		enqueue(p, []task{f}, e.scheduler.PushFront)
	})
}

func (e *Engine) fetchPage(f *queueFetch) {
	p := f.partition
	// The pages of all queues share an eighth of the buffer.
	bytes := max(1, e.buffer.Budget()/8/max(1, p.session.drains.Load()))
	count := e.buffer.Records(bytes)
	if f.updateOnly || e.paused.Load() {
		count = 0
	}
	var page []task
	parked, err := f.drain.NextPage(count, int(bytes))
	if err == nil && len(parked) > 0 {
		page, err = e.unpark(f, parked)
	}
	switch {
	case err != nil: // the partition is ending
		p.halt()
	case len(page) > 0:
		enqueue(p, append(page, newQueueFetch(p, f.scheduled.Lane.lane, f.drain)), e.scheduler.PushFront)
	case f.updateOnly || p.session.moreDue.Load():
		p.session.checkDue.send()
	}
	e.drop(f)
}

// unpark makes tasks of a page's messages. They stay in their queue until they have an outcome.
func (e *Engine) unpark(f *queueFetch, parked []writer.Parked) ([]task, error) {
	p := f.partition
	records := make([]storedRecord, len(parked))
	for i := range parked {
		records[i] = storedRecord{id: parked[i].ID, Stored: &parked[i].Stored, inKafka: p.keys.Pinned(parked[i].QueuePosition)}
	}
	if err := e.completeFromKafka(p, records); err != nil {
		return nil, err
	}
	messages := make([]*message, len(parked))
	entries := make([]model.Entry, len(parked))
	for i := range parked {
		messages[i] = e.messageFromQueue(f, &parked[i], records[i].gone)
		entries[i] = messages[i].Entry
	}
	known, err := e.writer.Readmit(p.open, entries)
	if err != nil {
		p.halt() // enqueue then frees the messages
	}
	page := make([]task, len(parked))
	for i, m := range messages {
		if err == nil {
			m.Known = known[i]
		}
		page[i] = m
	}
	return page, nil
}

func (e *Engine) messageFromQueue(f *queueFetch, parked *writer.Parked, gone bool) *message {
	m := e.newMessage(f.partition, fromQueue, parked.Record, e.config.Plan.Route(noWait, &parked.Record, false))
	m.setLane(parked.QueuePosition.Lane)
	m.scheduled.Urgent = true
	m.drain = f.drain
	m.heldQueue = parked.Tries > 0 || parked.State != model.WaitQueued
	m.position = &parked.QueuePosition
	m.Resume(e.config.Plan.Integration, parked.ID, parked.Attempt)
	m.TriesUsed = parked.Tries
	m.Steps = parked.Steps
	m.FromQueue = true
	switch {
	case gone:
		m.Envelope.MessageID = string(parked.ID)
		m.preset = delivery.Verdict{Kind: delivery.Gone, Text: fmt.Sprintf(
			"The record waited by its position, and Kafka no longer holds it (record %s)", parked.Record.Position)}
		m.Logger().Error("a waiting message is lost", "error", m.preset.Text)
	case parked.DeadLetterError != "": // a handoff that has failed, or a dead letter that the DLQ refused
		m.preset = m.Reject(errors.New(parked.DeadLetterError))
	}
	return m
}

// canTakeOver reports whether the message is a resend whose earlier attempt is parked in its lane.
func (m *message) canTakeOver() bool {
	if m.position != nil || m.Known == nil || !m.partition.lease.Owns(m.Known.Waiting) {
		return false
	}
	return m.Known.Waiting.Lane == m.queue && *m.Known.Waiting != m.triedPosition
}

// takeOver gives a resend the place of its earlier attempt, at the head of the queue,
// and has it dispatched again. That attempt may have been skipped meanwhile, and the
// resend is then like any other record.
func (e *Engine) takeOver(m *message) {
	p := m.partition
	m.triedPosition = *m.Known.Waiting
	taken := false
	err := p.lease.Barrier(m.triedPosition.Lane).Wait()
	if err == nil {
		taken, err = p.lease.TakeOver(m.triedPosition, &m.Entry)
	}
	if err != nil {
		e.abandon(m)
		return
	}
	if taken {
		m.position = m.Known.Waiting
		const updateOnly = true
		e.startDrain(p, m.queue, updateOnly) // so that the queue goes on after the resend
	}
	e.reschedule(m, 0) // which puts it ahead of that drain
}
