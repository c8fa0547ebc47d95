package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	maxPollRecords = 1000
	// pollTimeout is how long an assignment or a resume can wait for an idle poll.
	pollTimeout = 100 * time.Millisecond
)

// fetched is one partition's share of a poll.
type fetched struct {
	kgo.FetchPartition
	partition *partition
	jobs      []*job
}

func (s *session) poll() {
	for s.ctx.Err() == nil {
		if room := s.awaitRoom(); room > 0 {
			s.admit(s.pollOnce(min(room, maxPollRecords)))
		}
	}
}

func (s *session) pollOnce(limit int) []*fetched {
	ctx, cancel := context.WithTimeout(s.ctx, pollTimeout)
	defer cancel()
	s.polling.Lock()
	defer s.polling.Unlock()
	var shares []*fetched
	s.client.PollRecords(ctx, limit).EachPartition(func(f kgo.FetchTopicPartition) {
		if f.Err != nil && !errors.Is(f.Err, ctx.Err()) {
			s.fetchFailed(f.Partition, f.Err)
		}
		if p := s.partition(f.Partition); p != nil && len(f.Records) > 0 {
			shares = append(shares, &fetched{FetchPartition: f.FetchPartition, partition: p})
		}
	})
	return shares
}

func (s *session) fetchFailed(partition int32, err error) {
	s.metrics.fetchErrors.Inc()
	s.kafkaOutage.report(err, "partition", partition)
	if errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) {
		s.end(err)
	}
}

// admit turns a poll into jobs.
func (s *session) admit(shares []*fetched) {
	for _, share := range shares {
		s.track(share)
	}
	s.anchor(shares)
	s.admitJobs(s.ctx, shares)
}

// admitJobs hands the shares' jobs to the scheduler, after one round trip to the store.
func (s *session) admitJobs(ctx context.Context, shares []*fetched) {
	var incoming []model.Incoming
	for _, share := range shares {
		incoming = slices.Grow(incoming, len(share.jobs))
		for _, j := range share.jobs {
			incoming = append(incoming, j.Incoming)
		}
	}
	if len(incoming) == 0 {
		return
	}
	// This fails only as ctx ends, and no job may be run then.
	admission, err := s.writer.Admit(ctx, incoming)
	entries := admission.Entries
	for _, share := range shares {
		if err != nil {
			share.partition.halt()
		} else {
			for i, j := range share.jobs {
				j.Entry = entries[i]
			}
			entries = entries[len(share.jobs):]
		}
		if admission.ResendWaits && slices.ContainsFunc(share.jobs, func(j *job) bool { return j.Inbox == nil }) {
			s.takeSingles(share.partition)
		}
		for _, j := range share.jobs {
			s.chooseLane(j)
			j.Notify(delivery.EventReceived, "")
		}
		s.enqueue(share.partition, share.jobs, s.scheduler.Push)
	}
	s.Admitted(len(incoming))
}

// track notes a partition's records, and makes jobs of those that need running.
func (s *session) track(share *fetched) {
	if !s.awaitLease(share) {
		return
	}
	p := share.partition
	records := make([]contract.Record, 0, len(share.Records))
	p.mu.Lock()
	if next := p.tracker.Next(); next >= 0 && share.LogStartOffset > next {
		lost := min(share.LogStartOffset, share.Records[0].Offset) - next
		s.reportLoss(p, next, lost)
	}
	for _, r := range share.Records {
		switch {
		case r.Attrs.IsControl():
			p.tracker.Pass(r.Offset)
		case !p.tracker.Inherited(r.Offset):
			p.tracker.Begin(r.Offset)
			records = append(records, broker.CopyRecord(r, p.lease.TopicID()))
		case p.repin(r):
			p.tracker.Begin(r.Offset)
		default:
			p.tracker.Pass(r.Offset)
		}
	}
	p.mu.Unlock()
	for _, record := range records {
		share.jobs = append(share.jobs, s.newJob(p, record))
	}
}

func (s *session) reportLoss(p *partition, from, count int64) {
	if count > 0 {
		s.metrics.lost.Add(float64(count))
		s.log.Error("the topic's retention removed records before they were read; resuming at the earliest that is left",
			"partition", p.number, "from_offset", from, "lost", count)
	}
}

// awaitLease waits for the share's partition to be ready, and reports whether
// its records are wanted. If the broker has lost the log's end and offsets are
// being used anew, the partition starts afresh: what we know of them is wrong.
func (s *session) awaitLease(share *fetched) bool {
	p := share.partition
	if <-p.ready; p.lease == nil || p.halted() {
		return false
	}
	p.mu.Lock()
	next, first := p.tracker.Next(), share.Records[0].Offset
	p.mu.Unlock()
	if first >= next {
		return true
	}
	s.log.Error("the partition went back to an earlier offset; handling its records from there",
		"partition", p.number, "expected_offset", next, "offset", first)
	s.stopping.Lock()
	stillOurs := s.partition(p.number) == p
	if stillOurs {
		s.part([]*partition{p}, time.Now(), false)
		share.partition = s.adopt(p.number, offsets.Checkpoint{Offset: first}, false)
	}
	s.stopping.Unlock()
	if !stillOurs || share.partition == nil {
		share.partition = p
		return false
	}
	return s.awaitLease(share)
}

// anchor makes sure that each partition has a commit of ours before anything
// runs in it. That is how a later owner tells a crash from an offset reset.
func (s *session) anchor(shares []*fetched) {
	var loose []*partition
	for _, share := range shares {
		if len(share.jobs) > 0 && !slices.Contains(loose, share.partition) {
			loose = append(loose, share.partition)
		}
	}
	_ = s.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) error { // Admit sees an ended session too
		if loose = slices.DeleteFunc(loose, func(p *partition) bool { return p.halted() || p.isAnchored() }); len(loose) == 0 {
			return nil
		}
		return s.commit(ctx, loose)
	})
}
