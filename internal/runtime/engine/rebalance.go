package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/writer"
)

// cancelGrace lets cancelled handlers return, and their steps be recorded.
const cancelGrace = time.Second

const withCommit, withoutCommit = true, false

// onOffsetsFetched takes on new partitions, before anything is fetched from them.
func (s *session) onOffsetsFetched(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	s.fromStart = nil
	var names []string
	// An answer with an error has no metadata, and would pass for an offset reset.
	for _, topic := range response.Topics {
		names = append(names, topic.Topic)
		for _, fetched := range topic.Partitions {
			switch err := kerr.ErrorForCode(fetched.ErrorCode); {
			case isTopicGone(err) || errors.Is(err, kerr.TopicAuthorizationFailed):
				// The poll gets this error too, but only if it comes before the topic is dropped.
				s.engine.kafkaOutage.logFailure(err, "topic", topic.Topic, "partition", fetched.Partition)
				s.markGone(topic.Topic) // which spares the other topics
			case err != nil:
				return fmt.Errorf("read the committed offset of partition %d: %w", fetched.Partition, err)
			}
		}
	}
	if err := s.checkIdentities(ctx, names); err != nil {
		return err
	}
	s.polling.Lock()
	defer s.polling.Unlock()
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			name := topicPartition{topic.Topic, fetched.Partition}
			s.grant(name)
			from, ownCommit := offsets.ParseMetadata(fetched.Offset, *cmp.Or(fetched.Metadata, new("")))
			if t := s.inputs.Load().topics[name.topic]; t != nil && broker.Recreated(from.TopicID, t.id) {
				s.engine.log.Warn("the group's offset is that of a deleted topic; reading the new one from its start",
					"topic", name.topic, "partition", name.number)
				from, ownCommit = offsets.Checkpoint{Offset: -1}, false
				s.fromStart = append(s.fromStart, name)
			}
			if s.assign(name, from, ownCommit) != nil {
				client.ResumeFetchPartitions(name.asMap()) // the client remembers a pause across rebalances
			}
		}
	}
	return nil
}

// adjustOffsets follows onOffsetsFetched, and tells the client which of those offsets not to use.
func (s *session) adjustOffsets(_ context.Context, fetched map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for _, name := range s.fromStart {
		if partitions := fetched[name.topic]; partitions != nil {
			partitions[name.number] = kgo.NewOffset().AtStart()
		}
	}
	return fetched, nil
}

// checkIdentities finds a topic that has been created again since the last look. What the
// journal knows of its predecessor's offsets must not be applied to it.
func (s *session) checkIdentities(ctx context.Context, names []string) error {
	described, err := s.engine.config.Broker.Inputs(ctx, inputs.Of(names...))
	for name, now := range described.Found {
		if t := s.inputs.Load().topics[name]; t != nil && broker.Recreated(t.id, now.ID) {
			s.markGone(name)
		}
	}
	return err
}

func (s *session) grant(name topicPartition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.granted[name.topic] = append(s.granted[name.topic], name.number)
}

func (s *session) ungrant(names map[string][]int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic, numbers := range names {
		s.granted[topic] = slices.DeleteFunc(s.granted[topic], func(n int32) bool { return slices.Contains(numbers, n) })
	}
	maps.DeleteFunc(s.granted, func(_ string, numbers []int32) bool { return len(numbers) == 0 })
}

func (s *session) isGranted(topic string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.granted[topic]) > 0
}

// asMap is the form that the Kafka client takes.
func (name topicPartition) asMap() map[string][]int32 {
	return map[string][]int32{name.topic: {name.number}}
}

// assign starts to own a partition. It returns nil if we do already, are stopping, or its topic is gone.
func (s *session) assign(name topicPartition, from offsets.Checkpoint, ownCommit bool) *partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.inputs.Load().topics[name.topic]
	if s.ctx.Err() != nil || s.partitions[name] != nil || t == nil || t.gone.Load() {
		return nil
	}
	s.engine.log.Info("partition assigned", "topic", name.topic, "partition", name.number, "offset", from.Offset)
	s.partitions[name] = s.newPartition(t, name, from, ownCommit)
	return s.partitions[name]
}

// onRevoked gives partitions up in an orderly way. The group waits for it.
func (s *session) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	s.revoke(func() []*partition { return s.ownedAmong(revoked) }, time.Now().Add(s.engine.config.DrainTimeout), withCommit)
	s.ungrant(revoked)
}

// onLost is for partitions that may have another owner already.
func (s *session) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	for _, p := range s.ownedAmong(lost) {
		p.cancelHandlers() // at once, even if a drain is under way
	}
	s.revoke(func() []*partition { return s.ownedAmong(lost) }, time.Now(), withoutCommit)
	s.ungrant(lost)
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
	var leases []*writer.Lease
	for _, p := range partitions {
		p.endOwnership()
	}
	for _, p := range partitions {
		<-p.ready
		if p.lease != nil {
			leases = append(leases, p.lease)
			p.keys.Close()
		}
		s.engine.log.Info("partition given up", "topic", p.name.topic, "partition", p.name.number, "lost", !commit)
	}
	s.engine.writer.Release(ctx, leases...)
	s.reviewIsolation()
}

// stopTasks halts the partition, and ends the tasks that wait for their turn or for a commit.
func (p *partition) stopTasks() {
	p.halt()
	p.engine.dropWaitingIfHalted(p)
	p.resumeCommitWaiters()
}
