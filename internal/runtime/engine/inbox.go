package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// inbox is a partition's side of the resends that come through the journal, not through
// Kafka. They are read from a table, and admitted like polled records. A resend stays in
// the table until its outcome is written.
type inbox struct {
	// reading is held from a read of the table until its messages are scheduled, which keeps their order.
	reading sync.Mutex

	mu sync.Mutex
	// inMemory has the seq of each resend that has been read and has no outcome yet.
	inMemory map[int64]struct{}
	// cost is what those count for in the buffer, and limit what they may.
	cost, limit int64
	// polling means that a goroutine is reading on, and full that it has stopped until half of the limit is free.
	polling, full bool
}

// pollInboxes reads on in the inboxes of these partitions, which share an eighth of the buffer.
func (s *session) pollInboxes(partitions []*partition) {
	for _, p := range partitions {
		if p.inbox.startPolling(max(1, s.engine.buffer.Budget()/8/int64(len(partitions)))) {
			s.goroutines.Go(func() { s.pollInbox(p) })
		}
	}
}

func (s *session) pollInbox(p *partition) {
	defer p.inbox.stopPolling()
	for {
		room := p.inbox.room()
		if room == 0 || !s.takeResends(p, allResends, room) {
			return
		}
	}
}

// takeSingleResends puts the partition's single resends ahead of the records that are being
// admitted, as they would be in the topic. The older payload would otherwise have the last
// word. A bulk job guards against that by itself, so its resends can wait for room.
func (s *session) takeSingleResends(p *partition) {
	buffer := s.engine.buffer
	for buffer.Used() < buffer.Budget() {
		if !s.takeResends(p, singleResends, max(1, buffer.Budget()/8)) {
			return
		}
	}
}

const allResends, singleResends = false, true

// takeResends admits resends of about that many bytes in all, and reports whether there were any.
func (s *session) takeResends(p *partition, singlesOnly bool, bytes int64) bool {
	e := s.engine
	p.inbox.reading.Lock()
	defer p.inbox.reading.Unlock()
	if p.halted() {
		return false
	}
	resends, err := p.lease.ReadInbox(singlesOnly, p.inbox.seqs(), min(e.buffer.Records(bytes), maxPollRecords), int(bytes))
	if err != nil || len(resends) == 0 { // it fails only as the partition ends
		return false
	}
	messages, err := e.messagesFromInbox(p, resends)
	if err != nil {
		return false
	}
	p.inbox.add(messages)
	s.admit(p.open, []batch{{p, messages}})
	return true
}

func (e *Engine) messagesFromInbox(p *partition, resends []writer.InboxResend) ([]*message, error) {
	records := make([]storedRecord, len(resends))
	for i := range resends {
		records[i] = storedRecord{id: resends[i].ID, Stored: &resends[i].Stored}
	}
	if err := e.completeFromKafka(p, records); err != nil {
		return nil, err
	}
	messages := make([]*message, len(resends))
	for i, r := range resends {
		m := e.newMessage(p, fromInbox, r.Record, e.config.Plan.Route(noWait, &r.Record, false))
		m.Inbox = &model.InboxRow{Seq: r.Seq, ByPosition: r.ByPosition}
		if records[i].gone {
			m.preset = delivery.Verdict{Kind: delivery.Gone, Text: fmt.Sprintf(
				"%sits payload is not stored, and Kafka no longer holds the record at %s.", model.NotRun, r.Record.Position)}
		}
		messages[i] = m
	}
	return messages, nil
}

// leaveInbox is called once a resend has left the table, or the partition is halted.
func (p *partition) leaveInbox(m *message) {
	in := &p.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.inMemory, m.Inbox.Seq)
	in.cost -= m.cost
	if in.full && in.cost <= in.limit/2 {
		in.full = false
		p.session.checkDue.send()
	}
}

// startPolling reports whether the caller is to poll.
func (in *inbox) startPolling(limit int64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.limit = limit
	if in.polling || in.full {
		return false
	}
	in.polling = true
	return true
}

func (in *inbox) stopPolling() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.polling = false
}

// room returns how many more bytes may be read, or 0 if that is too little to be worth a read.
func (in *inbox) room() int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.full = in.cost > in.limit/2
	if in.full {
		return 0
	}
	return in.limit - in.cost
}

func (in *inbox) seqs() []int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Collect(maps.Keys(in.inMemory))
}

func (in *inbox) add(messages []*message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range messages {
		in.inMemory[m.Inbox.Seq] = struct{}{}
		in.cost += m.cost
	}
}
