package engine

import (
	"context"
	"slices"
	"time"

	"github.com/waybill-go/waybill/journal/model"
)

// The journal tells by the dates of their claims which of a key's messages is the newer. A record
// that waits for its schema is claimed after those behind it, so its date needs care.

// dateIfAnyWaits counts the messages. If one is to be admitted only at its turn, it gives them all
// the store's time.
func (s *session) dateIfAnyWaits(ctx context.Context, batches []batch) (count int) {
	anyWaits := false
	for _, b := range batches {
		count += len(b.messages)
		anyWaits = anyWaits || slices.ContainsFunc(b.messages, (*message).awaitsAdmission)
	}
	if !anyWaits {
		return count
	}
	now, err := s.engine.writer.Now(ctx)
	for _, b := range batches {
		if err != nil {
			b.partition.halt()
		}
		for _, m := range b.messages {
			m.ReceivedAt = now
		}
	}
	return count
}

// keepDatesInOrder is given admitted messages in the order of their offsets. An earlier owner may
// have claimed some, and not lived to claim one before them. They are dated anew, or that one
// would pass for the newer.
func (p *partition) keepDatesInOrder(messages []*message) {
	var early []*model.Entry
	for _, m := range messages {
		switch {
		case m.ReceivedAt == "":
		case m.Known == nil:
			p.latestDate = m.ReceivedAt
		case m.isClaimedBefore(p.latestDate):
			early = append(early, &m.Entry)
			p.latestDate = m.ReceivedAt
		case m.hasOnlyItsClaim():
			p.latestDate = m.Known.Arrival.At.Format(time.RFC3339Nano)
		}
	}
	p.redate(early...)
}

// hasOnlyItsClaim reports a record that has been claimed, and has had no outcome.
func (m *message) hasOnlyItsClaim() bool {
	known := m.Known
	return known != nil && known.Claimed && known.LastAttempt == 0 && !m.Envelope.Replay &&
		!known.Arrival.At.IsZero() && known.Arrival.Offset == m.Record.Offset
}

// isClaimedBefore is false unless the record has only its claim, and the date is a ReceivedAt.
func (m *message) isClaimedBefore(date string) bool {
	if !m.hasOnlyItsClaim() {
		return false
	}
	at, err := time.Parse(time.RFC3339Nano, date)
	return err == nil && m.Known.Arrival.At.Before(at)
}

// redate gives claims the date at which this owner has read their records. Without ordering
// they keep theirs, since later records of their keys may have completed.
func (p *partition) redate(entries ...*model.Entry) {
	if len(entries) > 0 && p.engine.config.Ordering != Unordered && p.engine.writer.Redate(p.open, entries) != nil {
		p.halt()
	}
}
