package engine

import (
	"context"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/parking"
	"github.com/waybill-go/waybill/journal/model"
)

// batch is new messages of one partition, in order.
type batch struct {
	partition *partition
	messages  []*message
}

// admit has the journal claim the messages' ids, in one round trip, and schedules them.
func (s *session) admit(ctx context.Context, batches []batch) {
	e := s.engine
	count := s.dateIfAnyWaits(ctx, batches)
	if count == 0 {
		return
	}
	incoming := make([]model.Incoming, 0, count)
	for _, b := range batches {
		for _, m := range b.messages {
			if !m.awaitsAdmission() {
				incoming = append(incoming, m.Incoming)
			}
		}
	}
	admission, err := e.writer.Admit(ctx, incoming)
	entries := admission.Entries
	for _, b := range batches {
		if err != nil {
			b.partition.halt() // ctx has ended, and enqueue frees the messages
		}
		anyWaits := false
		for _, m := range b.messages {
			if m.awaitsAdmission() {
				anyWaits = true
			} else if err == nil {
				m.Entry, entries = entries[0], entries[1:]
			}
		}
		polled := len(b.messages) > 0 && b.messages[0].source == fromTopic
		if polled {
			b.partition.keepDatesInOrder(b.messages)
		}
		if polled && (admission.ResendWaits || anyWaits && b.partition.Features().Parking) {
			s.takeSingleResends(b.partition)
		}
		for _, m := range b.messages {
			e.chooseLane(m)
			if !m.awaitsAdmission() {
				m.Notify(delivery.EventReceived, "")
			}
		}
		enqueue(b.partition, b.messages, e.scheduler.Push)
	}
	e.config.Admitted(count)
}

// admitLocked finishes the admission of a message whose claim another session had locked.
// That waits until its turn, so that it holds up only its own lane.
func (e *Engine) admitLocked(m *message) {
	m.waitsFor.Store(waitsForJournal)
	entry, err := e.writer.AdmitLocked(m.partition.open, m.Entry)
	if err != nil {
		e.abandon(m)
		return
	}
	m.replacingEntry.Lock()
	m.Entry = entry
	m.replacingEntry.Unlock()
	e.reschedule(m, 0)
}

// partitionLane is for records that keep their partition's order.
var partitionLane uuid.UUID

func (e *Engine) chooseLane(m *message) {
	switch {
	case m.Known != nil && m.partition.lease.Owns(m.Known.Waiting):
		m.setLane(m.Known.Waiting.Lane) // a resend goes where its earlier attempt is parked, whatever its key
	case e.config.Ordering == Unordered:
		m.setLane(parking.SoloLane())
	case e.config.Ordering == ByPartition:
		m.setLane(partitionLane)
	case m.Record.Key == nil:
		m.setLane(partitionLane)
		m.queue = parking.SoloLane()
	default:
		m.setLane(model.KeyLane(m.Record.Key))
	}
}
