package engine

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/buffer"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
)

const (
	maxPollRecords = 1000
	// pollTimeout is how long an assignment or a resume can wait for an idle poll.
	pollTimeout = 100 * time.Millisecond
)

// fetched is one partition's records from a poll.
type fetched struct {
	kgo.FetchPartition
	partition *partition
}

// poll reads records for as long as the session lasts, as fast as the buffer allows.
func (s *session) poll() {
	for s.ctx.Err() == nil {
		room := buffer.AwaitRoom(s.ctx, s.engine.buffer, s.owned)
		if room == 0 {
			continue
		}
		var batches []batch
		for _, f := range s.pollOnce(min(room, maxPollRecords)) {
			if p := s.readyPartition(f); p != nil {
				batches = append(batches, batch{p, p.track(f.FetchPartition)})
			}
		}
		s.ensureOwnCommits(batches)
		s.admit(s.ctx, batches)
	}
}

func (s *session) pollOnce(limit int) (all []fetched) {
	ctx, cancel := context.WithTimeout(s.ctx, pollTimeout)
	defer cancel()
	s.polling.Lock()
	defer s.polling.Unlock()
	s.client.PollRecords(ctx, limit).EachPartition(func(f kgo.FetchTopicPartition) {
		if f.Err != nil && !errors.Is(f.Err, ctx.Err()) {
			s.fetchFailed(f.Partition, f.Err)
		}
		if p := s.partition(topicPartition{f.Topic, f.Partition}); p != nil && len(f.Records) > 0 {
			all = append(all, fetched{f.FetchPartition, p})
		}
	})
	return all
}

func (s *session) fetchFailed(partition int32, err error) {
	s.engine.metrics.fetchErrors.Inc()
	s.engine.kafkaOutage.report(err, "partition", partition)
	if errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) {
		s.end(err)
	}
}

// readyPartition waits until the records' partition has its lease, and returns it. It
// returns nil if the records are no longer wanted.
func (s *session) readyPartition(f fetched) *partition {
	first := f.Records[0].Offset
	for p := f.partition; p != nil; p = s.restartAt(p, first) {
		<-p.ready
		if p.lease == nil || p.halted() {
			return nil
		}
		p.mu.Lock()
		expected := p.tracker.Next()
		p.mu.Unlock()
		if first >= expected {
			return p
		}
		s.engine.log.Error("the partition went back to an earlier offset; handling its records from there",
			"partition", p.name.number, "expected_offset", expected, "offset", first)
	}
	return nil
}

// restartAt is for a partition whose broker has lost the end of the log, and is using its
// offsets anew. What we know of those is wrong, so it returns a new partition, or nil if
// the partition is no longer ours.
func (s *session) restartAt(p *partition, offset int64) *partition {
	s.revoking.Lock()
	defer s.revoking.Unlock()
	if s.partition(p.name) != p {
		return nil
	}
	s.revokeLocked([]*partition{p}, time.Now(), withoutCommit)
	const ownCommit = false // as after an offset reset
	return s.assign(p.name, offsets.Checkpoint{Offset: offset}, ownCommit)
}

// track notes the records' offsets as unfinished, and makes messages of them. It passes
// over transaction markers, and records that an earlier owner has finished.
func (p *partition) track(f kgo.FetchPartition) []*message {
	records := make([]contract.Record, 0, len(f.Records))
	topicID := p.lease.TopicID()
	p.mu.Lock()
	if next := p.tracker.Next(); next >= 0 && f.LogStartOffset > next {
		p.reportLoss(next, min(f.LogStartOffset, f.Records[0].Offset)-next)
	}
	for _, r := range f.Records {
		switch {
		case r.Attrs.IsControl():
			p.tracker.Pass(r.Offset)
		case !p.tracker.Inherited(r.Offset):
			p.tracker.Begin(r.Offset)
			records = append(records, broker.CopyRecord(r, topicID))
		case p.keys.Repin(r.Offset, func() contract.Record { return broker.CopyRecord(r, topicID) }):
			p.tracker.Begin(r.Offset)
		default:
			p.tracker.Pass(r.Offset)
		}
	}
	p.mu.Unlock()
	messages := make([]*message, len(records))
	for i, record := range records {
		messages[i] = p.engine.newMessage(p, fromTopic, record)
	}
	return messages
}

func (p *partition) reportLoss(from, count int64) {
	if count > 0 {
		p.engine.metrics.lost.Add(float64(count))
		p.engine.log.Error("the topic's retention removed records before they were read; resuming at the earliest that is left",
			"partition", p.name.number, "from_offset", from, "lost", count)
	}
}

// The methods below make a partition a buffer.Partition. Only the polling goroutine calls them.

func (p *partition) Usage() int64 { return p.tasks.cost.Load() }

func (p *partition) FetchPaused() bool { return p.fetchPaused }

func (p *partition) PauseFetch() {
	// Under this lock, a pause cannot follow the resume of a new assignment.
	p.session.polling.Lock()
	defer p.session.polling.Unlock()
	if !p.halted() {
		p.fetchPaused = true
		p.session.client.PauseFetchPartitions(p.name.asMap())
	}
}

func (p *partition) ResumeFetch() {
	p.fetchPaused = false
	p.session.client.ResumeFetchPartitions(p.name.asMap())
}
