package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// inbox is what a partition has in memory of the resends that come through the
// journal. It is under partition.mu.
type inbox struct {
	// taken has the seq of each, and cost is their part of the buffer.
	taken map[int64]struct{}
	cost  int64
	// share is how much of the buffer they may have.
	share int64
	// full means that reading has stopped until half of that is free.
	reading, full bool
}

// startInboxes reads on in these partitions' inboxes, which share an eighth of the buffer.
func (s *session) startInboxes(partitions []*partition) {
	for _, p := range partitions {
		p.mu.Lock()
		p.inbox.share = max(1, s.buffer.budget/8/int64(len(partitions)))
		start := !p.inbox.reading && !p.inbox.full
		p.inbox.reading = p.inbox.reading || start
		p.mu.Unlock()
		if start {
			s.tasks.Go(func() {
				for s.readInbox(p) {
				}
				p.mu.Lock()
				defer p.mu.Unlock()
				p.inbox.reading = false
			})
		}
	}
}

// readInbox is a poll of the inbox, and reports whether another should follow.
func (s *session) readInbox(p *partition) bool {
	p.mu.Lock()
	room, full := p.inbox.share-p.inbox.cost, p.inbox.cost > p.inbox.share/2
	p.inbox.full = full
	p.mu.Unlock()
	return !full && s.takeFromInbox(p, false, room)
}

// takeSingles puts the partition's single resends ahead of the records that are being
// admitted, as they would be in the topic: the older payload would otherwise have the
// last word. A job guards against that by itself, so its resends can wait for room.
func (s *session) takeSingles(p *partition) {
	for s.buffer.used.Load() < s.buffer.budget && s.takeFromInbox(p, true, s.buffer.budget/8) {
	}
}

// takeFromInbox schedules resends of about that size in all, and reports whether there were any.
func (s *session) takeFromInbox(p *partition, singles bool, room int64) bool {
	p.takingResends.Lock()
	defer p.takingResends.Unlock()
	if p.halted() {
		return false
	}
	p.mu.Lock()
	taken := slices.Collect(maps.Keys(p.inbox.taken))
	p.mu.Unlock()
	resends, err := p.lease.ReadInbox(singles, taken, int(min(max(1, room/s.buffer.cost(0)), maxPollRecords)), int(max(1, room)))
	var jobs []*job
	if err == nil {
		jobs, err = s.inboxJobs(p, resends)
	}
	if err != nil || len(jobs) == 0 { // it fails only as the partition ends
		return false
	}
	p.mu.Lock()
	for _, j := range jobs {
		p.inbox.taken[j.Inbox.Seq] = struct{}{}
		p.inbox.cost += j.cost
	}
	p.mu.Unlock()
	s.admitJobs(p.open, []*fetched{{partition: p, jobs: jobs}})
	return true
}

func (s *session) inboxJobs(p *partition, resends []writer.Inboxed) ([]*job, error) {
	records := make([]storedRecord, len(resends))
	for i := range resends {
		records[i] = storedRecord{id: resends[i].ID, Stored: &resends[i].Stored}
	}
	if err := s.complete(p, records); err != nil {
		return nil, err
	}
	jobs := make([]*job, len(resends))
	for i, r := range resends {
		jobs[i] = s.newJob(p, r.Record)
		jobs[i].Inbox = &model.InboxRow{Seq: r.Seq, ByPosition: r.ByPosition}
		if records[i].gone {
			jobs[i].verdict = &delivery.Verdict{Kind: delivery.Gone, Text: fmt.Sprintf(
				"%sits payload is not stored, and Kafka no longer holds the record at %s.", model.NotRun, r.Record.Position)}
		}
	}
	return jobs, nil
}

// leaveInbox is called under partition.mu, once the resend has left the table or the partition is halted.
func (p *partition) leaveInbox(j *job) {
	delete(p.inbox.taken, j.Inbox.Seq)
	if p.inbox.cost -= j.cost; p.inbox.full && p.inbox.cost <= p.inbox.share/2 {
		p.inbox.full = false
		p.session.lookAtAgenda.send()
	}
}
