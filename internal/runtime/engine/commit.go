package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
)

const commitInterval = 200 * time.Millisecond

// commits is what a partition has told Kafka. It is under partition.mu.
type commits struct {
	// wanted is the checkpoint last committed, and committed as much of it as fitted.
	wanted, committed offsets.Checkpoint
	// anchored means that the group's offset is one that Waybill committed.
	anchored bool
	waiters  []commitWaiter
}

type commitWaiter struct {
	offset int64
	resume func()
}

func (p *partition) isAnchored() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.anchored
}

// afterCommit calls resume once the next owner would pass over the offset, or
// once the partition is halted.
func (p *partition) afterCommit(offset int64, resume func()) {
	p.mu.Lock()
	p.waiters = append(p.waiters, commitWaiter{offset, resume})
	p.mu.Unlock()
	p.session.commitNow.send()
	if p.halted() {
		p.releaseCommitWaiters()
	}
}

func (p *partition) releaseCommitWaiters() {
	var due []commitWaiter
	p.mu.Lock()
	p.waiters = slices.DeleteFunc(p.waiters, func(w commitWaiter) bool {
		if !p.halted() && !p.committed.Covers(w.offset) {
			return false
		}
		due = append(due, w)
		return true
	})
	p.mu.Unlock()
	for _, w := range due {
		w.resume()
	}
}

// uncommitted returns the checkpoint to commit, if there is a new one.
func (p *partition) uncommitted() (offsets.Checkpoint, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Beside our own tables the finished ranges are in the journal already.
	c := offsets.Checkpoint{Offset: p.tracker.Watermark()}
	if !p.Features().Parking {
		c = p.tracker.Checkpoint()
	}
	if p.lease != nil {
		c.Stamp = p.lease.Stamp()
	}
	started := p.lease != nil && p.owned.Err() == nil && c.Offset >= 0
	return c, started && (!p.anchored || !c.Equal(p.wanted))
}

// commitProgress tries once. The next round carries whatever this one could not.
func (s *session) commitProgress(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	partitions := s.owned()
	if err := s.commit(ctx, partitions); err != nil && !errors.Is(err, kerr.RebalanceInProgress) && ctx.Err() == nil {
		s.kafkaOutage.report(err, "call", "offset commit")
	}
	for _, p := range partitions {
		p.releaseCommitWaiters()
	}
}

func (s *session) commitFinally(partitions []*partition) {
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	done := make(chan error, 1)
	// A commit that hangs on a broker that is down must not hold up the stop.
	s.tasks.Go(func() { done <- backoff.Until(ctx, func() error { return s.commit(ctx, partitions) }) })
	select {
	case err := <-done:
		if err == nil {
			return
		}
	case <-ctx.Done():
	}
	s.log.Warn("the last offsets could not be committed; the next owner will read those records again")
}

// commit tells Kafka the partitions' checkpoints.
func (s *session) commit(ctx context.Context, partitions []*partition) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	type pending struct {
		partition      *partition
		wanted, fitted offsets.Checkpoint
		metadata       string
	}
	all, request := map[int32]pending{}, map[int32]kgo.EpochOffset{}
	for _, p := range partitions {
		if wanted, changed := p.uncommitted(); changed {
			metadata, fitted := wanted.Metadata(s.metadataLimit)
			all[p.number], request[p.number] = pending{p, wanted, fitted, metadata}, kgo.EpochOffset{Epoch: -1, Offset: wanted.Offset}
		}
	}
	if len(all) == 0 {
		return nil
	}
	ctx = kgo.PreCommitFnContext(ctx, func(r *kmsg.OffsetCommitRequest) error {
		for _, topic := range r.Topics {
			for i := range topic.Partitions {
				// The request may have waited out a rebalance, and now bears the new generation.
				c := all[topic.Partitions[i].Partition]
				if err := c.partition.owned.Err(); err != nil {
					return err
				}
				topic.Partitions[i].Metadata = &c.metadata
			}
		}
		return nil
	})
	var failure error
	s.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{s.Topic: request},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, answer := range topic.Partitions {
					c := all[answer.Partition]
					if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
						failure = err
						if errors.Is(err, kerr.OffsetMetadataTooLarge) {
							s.metadataLimit = min(s.metadataLimit, len(c.metadata)/2)
						}
						continue
					}
					c.partition.noteCommit(c.wanted, c.fitted)
					delete(all, answer.Partition)
				}
			}
		})
	if failure == nil && len(all) > 0 {
		return errors.New("the broker's answer to a commit lacks a partition")
	}
	return failure
}

func (p *partition) noteCommit(wanted, fitted offsets.Checkpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted, p.committed, p.anchored = wanted, fitted, true
}
