package engine

import (
	"cmp"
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
	// wanted is the checkpoint last committed, and committed as much of it as fitted the metadata.
	wanted, committed offsets.Checkpoint
	// own means that the group's offset is one that Waybill committed.
	own     bool
	waiters []commitWaiter
}

type commitWaiter struct {
	offset int64
	resume func()
}

// commitProgress tries once. The next round carries whatever this one could not.
func (s *session) commitProgress(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	partitions := s.owned()
	if err := s.commit(ctx, partitions); err != nil && !errors.Is(err, kerr.RebalanceInProgress) && ctx.Err() == nil {
		s.engine.kafkaOutage.report(err, "call", "offset commit")
	}
	for _, p := range partitions {
		p.resumeCommitWaiters()
	}
}

// ensureOwnCommits commits the start of each partition before anything runs in it. A later
// owner that finds a commit which is not Waybill's then knows that the offset was reset.
func (s *session) ensureOwnCommits(batches []batch) {
	var lacking []*partition
	for _, b := range batches {
		if len(b.messages) > 0 && b.partition.lacksOwnCommit() && !slices.Contains(lacking, b.partition) {
			lacking = append(lacking, b.partition)
		}
	}
	if len(lacking) == 0 {
		return
	}
	_ = s.engine.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) error { // admit sees an ended session too
		lacking = slices.DeleteFunc(lacking, func(p *partition) bool { return !p.lacksOwnCommit() })
		return s.commit(ctx, lacking)
	})
}

func (p *partition) lacksOwnCommit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.commits.own && !p.halted()
}

// commitFinally is the last commit of partitions that are being revoked.
func (s *session) commitFinally(partitions []*partition) {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	done := make(chan error, 1)
	// A commit that hangs on a broker that is down must not hold up the stop.
	s.goroutines.Go(func() { done <- backoff.Until(ctx, func() error { return s.commit(ctx, partitions) }) })
	select {
	case err := <-done:
		if err == nil {
			return
		}
	case <-ctx.Done():
	}
	s.engine.log.Warn("the last offsets could not be committed; the next owner will read those records again")
}

// pendingCommit is one partition's part of a commit that has not been answered yet.
type pendingCommit struct {
	partition      *partition
	wanted, fitted offsets.Checkpoint
	metadata       string
}

// commit tells Kafka the checkpoints that have changed.
func (s *session) commit(ctx context.Context, partitions []*partition) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	pending := map[topicPartition]pendingCommit{}
	request := map[string]map[int32]kgo.EpochOffset{}
	for _, p := range partitions {
		wanted, changed := p.checkpoint()
		if !changed {
			continue
		}
		metadata, fitted := wanted.Metadata(s.metadataLimit)
		pending[p.name] = pendingCommit{p, wanted, fitted, metadata}
		if request[p.name.topic] == nil {
			request[p.name.topic] = map[int32]kgo.EpochOffset{}
		}
		request[p.name.topic][p.name.number] = kgo.EpochOffset{Epoch: -1, Offset: wanted.Offset}
	}
	if len(pending) == 0 {
		return nil
	}
	ctx = kgo.PreCommitFnContext(ctx, func(r *kmsg.OffsetCommitRequest) error { return addMetadata(r, pending) })
	var failure error
	s.client.CommitOffsetsSync(ctx, request, func(_ *kgo.Client, sent *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		failure = err
		if err == nil {
			failure = s.noteCommits(sent, response, pending)
		}
	})
	return failure
}

// addMetadata runs just before the request is sent.
func addMetadata(r *kmsg.OffsetCommitRequest, pending map[topicPartition]pendingCommit) error {
	for _, topic := range r.Topics {
		for i := range topic.Partitions {
			c := pending[topicPartition{topic.Topic, topic.Partitions[i].Partition}]
			// The request may have waited out a rebalance. It now bears the new generation, so
			// Kafka would accept it even for a partition that we no longer own.
			if err := c.partition.owned.Err(); err != nil {
				return err
			}
			topic.Partitions[i].Metadata = &c.metadata
		}
	}
	return nil
}

func (s *session) noteCommits(sent *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, pending map[topicPartition]pendingCommit) (failure error) {
	names := map[[16]byte]string{} // a newer broker answers with a topic's id alone
	for _, topic := range sent.Topics {
		names[topic.TopicID] = topic.Topic
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			name := topicPartition{cmp.Or(topic.Topic, names[topic.TopicID]), answer.Partition}
			c, asked := pending[name]
			if !asked {
				continue
			}
			switch err := kerr.ErrorForCode(answer.ErrorCode); {
			case err == nil:
				c.partition.noteCommit(c)
				delete(pending, name)
			case errors.Is(err, kerr.OffsetMetadataTooLarge):
				s.metadataLimit = min(s.metadataLimit, len(c.metadata)/2)
				failure = err
			default:
				failure = err
			}
		}
	}
	if failure == nil && len(pending) > 0 {
		return errors.New("the broker's answer to a commit lacks a partition")
	}
	return failure
}

// checkpoint returns what may be committed now, and whether Kafka has yet to be told of it.
func (p *partition) checkpoint() (c offsets.Checkpoint, changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lease == nil || p.owned.Err() != nil || p.topic.gone.Load() {
		return c, false
	}
	if p.engine.canPark() {
		c.Offset = p.tracker.Watermark() // the journal has the finished ranges beyond it
	} else {
		c = p.tracker.Checkpoint()
	}
	c.Stamp = p.lease.Stamp()
	c.TopicID = p.topic.id
	return c, c.Offset >= 0 && (!p.commits.own || !c.Equal(p.commits.wanted))
}

func (p *partition) noteCommit(c pendingCommit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commits.wanted, p.commits.committed = c.wanted, c.fitted
	p.commits.own = true
}

// afterCommit calls resume once the next owner would pass over the offset, or once the
// partition is halted.
func (p *partition) afterCommit(offset int64, resume func()) {
	p.mu.Lock()
	p.commits.waiters = append(p.commits.waiters, commitWaiter{offset, resume})
	p.mu.Unlock()
	p.session.commitNow.send()
	if p.halted() {
		p.resumeCommitWaiters()
	}
}

func (p *partition) resumeCommitWaiters() {
	var due, waiting []commitWaiter
	p.mu.Lock()
	for _, w := range p.commits.waiters {
		if p.halted() || p.commits.committed.Covers(w.offset) {
			due = append(due, w)
		} else {
			waiting = append(waiting, w)
		}
	}
	p.commits.waiters = waiting
	p.mu.Unlock()
	for _, w := range due {
		w.resume()
	}
}
