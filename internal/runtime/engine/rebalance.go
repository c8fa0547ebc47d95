package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/runtime/offsets"
)

// cancelGrace lets cancelled handlers return, and their steps be recorded.
const cancelGrace = time.Second

const withCommit, withoutCommit = true, false

// onOffsetsFetched takes on new partitions, before anything is fetched from them.
func (s *session) onOffsetsFetched(_ context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	// An answer with an error has no metadata, and would pass for an offset reset.
	for _, topic := range response.Topics {
		if s.topics[topic.Topic] == nil {
			return fmt.Errorf("the committed offsets are of topic %q, which we do not read", topic.Topic)
		}
		for _, fetched := range topic.Partitions {
			if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
				return fmt.Errorf("read the committed offset of partition %d: %w", fetched.Partition, err)
			}
		}
	}
	s.polling.Lock()
	defer s.polling.Unlock()
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			name := topicPartition{topic.Topic, fetched.Partition}
			from, ownCommit := offsets.ParseMetadata(fetched.Offset, *cmp.Or(fetched.Metadata, new("")))
			if s.assign(name, from, ownCommit) != nil {
				client.ResumeFetchPartitions(name.asMap()) // the client remembers a pause across rebalances
			}
		}
	}
	return nil
}

// asMap is the form that the Kafka client takes.
func (name topicPartition) asMap() map[string][]int32 {
	return map[string][]int32{name.topic: {name.number}}
}

// assign starts to own a partition. It returns nil if we do already, or are stopping.
func (s *session) assign(name topicPartition, from offsets.Checkpoint, ownCommit bool) *partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.partitions[name] != nil {
		return nil
	}
	s.engine.log.Info("partition assigned", "partition", name.number, "offset", from.Offset)
	s.partitions[name] = s.newPartition(name, from, ownCommit)
	return s.partitions[name]
}

// onRevoked gives partitions up in an orderly way. The group waits for it.
func (s *session) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	s.revoke(func() []*partition { return s.ownedAmong(revoked) }, time.Now().Add(s.engine.config.DrainTimeout), withCommit)
}

// onLost is for partitions that may have another owner already.
func (s *session) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	for _, p := range s.ownedAmong(lost) {
		p.cancelHandlers() // at once, even if a drain is under way
	}
	s.revoke(func() []*partition { return s.ownedAmong(lost) }, time.Now(), withoutCommit)
}

func (s *session) ownedAmong(names map[string][]int32) []*partition {
	return slices.DeleteFunc(s.owned(), func(p *partition) bool { return !slices.Contains(names[p.name.topic], p.name.number) })
}

// revoke ends the ownership of the partitions that choose returns, once any revocation
// that is under way has ended.
func (s *session) revoke(choose func() []*partition, deadline time.Time, commit bool) {
	s.revoking.Lock()
	defer s.revoking.Unlock()
	if partitions := choose(); len(partitions) > 0 {
		s.revokeLocked(partitions, deadline, commit)
	}
}

// revokeLocked gives running handlers until the deadline. Messages that have not
// started are left to the next owner.
func (s *session) revokeLocked(partitions []*partition, deadline time.Time, commit bool) {
	for _, p := range partitions {
		p.stopTasks()
	}
	for _, p := range partitions {
		p.tasks.awaitEmpty(deadline)
	}
	for _, p := range partitions {
		p.cancelHandlers()
	}
	deadline = time.Now().Add(cancelGrace)
	for _, p := range partitions {
		p.tasks.awaitEmpty(deadline)
	}
	if commit {
		s.commitFinally(partitions)
	}
	s.mu.Lock()
	for _, p := range partitions {
		delete(s.partitions, p.name)
	}
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	for _, p := range partitions {
		p.endOwnership()
		<-p.ready
		if p.lease != nil {
			p.lease.Release(ctx)
			p.keys.Close()
		}
		s.engine.log.Info("partition given up", "partition", p.name.number, "lost", !commit)
	}
	s.reviewIsolation()
}

// stopTasks halts the partition, and ends the tasks that wait for their turn or for a commit.
func (p *partition) stopTasks() {
	p.halt()
	p.engine.dropWaitingIfHalted(p)
	p.resumeCommitWaiters()
}
