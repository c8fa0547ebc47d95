package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
)

// session is one Kafka client's membership of the group. It ends at shutdown,
// or when what it knows cannot be trusted: it was fenced, or the topic changed.
type session struct {
	*Engine
	client     *kgo.Client
	membership *membership
	topicID    uuid.UUID
	cleanup    broker.Cleanup

	ctx   context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	// stopping is held while partitions are given up. A rebalance that comes
	// during shutdown thus waits for the drain.
	stopping sync.Mutex
	// polling is held from a poll until its records are tied to their partitions,
	// so that records of an old assignment never reach a new one.
	polling    sync.Mutex
	committing sync.Mutex

	mu         sync.Mutex
	partitions map[int32]*partition

	metadataLimit           int // under committing
	commitNow, lookAtAgenda signal
	looks                   atomic.Int64 // lanes whose queue is being worked on
	moreDue                 atomic.Bool

	caution                sync.Mutex // orders the reviews of cautious
	cautious, culpritFound atomic.Bool
	runsAlone              atomic.Int64
}

const (
	// What is fetched is held beside the buffer, decompressed, once per broker.
	fetchBytes          = 4 << 20
	fetchPartitionBytes = 1 << 20
	// fetchWait is also how long a resumed partition can wait for its first fetch.
	fetchWait = 250 * time.Millisecond

	// interruptGrace lets interrupted handlers return and their steps be recorded.
	interruptGrace = time.Second
	// partingTimeout bounds each of the last commit, releasing the leases and leaving the group.
	partingTimeout = 3 * time.Second
)

func (e *Engine) runSession(ctx context.Context) error {
	s := &session{
		Engine: e, partitions: map[int32]*partition{}, metadataLimit: offsets.MetadataLimit,
		commitNow: newSignal(), lookAtAgenda: newSignal(), membership: newMembership(e.Group, e.SessionTimeout),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	if err := s.describeTopic(); err != nil {
		return err
	}
	s.followAgenda(0) // nothing may start before the pause switch is known

	// The group's duties go on through the drain, after s.ctx has ended.
	duties, endDuties := context.WithCancel(context.WithoutCancel(ctx))
	defer endDuties()
	var err error
	if s.client, err = kgo.NewClient(s.clientOptions(duties)...); err != nil {
		return err
	}
	e.session.Store(s)
	s.tasks.Go(func() { s.membership.keep(duties, s.client) })
	s.tasks.Go(func() { every(duties, commitInterval, s.commitNow, func() { s.commitProgress(duties) }) })
	s.tasks.Go(s.watchAgenda)
	s.tasks.Go(s.watchTopic)
	s.tasks.Go(s.watchWork)
	s.tasks.Go(s.poll)

	<-s.ctx.Done()
	deadline := time.Now().Add(s.DrainTimeout)
	for _, p := range s.owned() {
		s.haltPartition(p)
	}
	s.giveUp(s.owned, deadline, true)
	leaving, cancel := context.WithTimeout(duties, partingTimeout)
	defer cancel()
	_ = s.client.LeaveGroupContext(leaving) // at worst, the session times out
	endDuties()
	s.client.Close()
	s.tasks.Wait()
	e.session.Store(nil)
	return context.Cause(s.ctx)
}

// describeTopic waits for the input topic to exist.
func (s *session) describeTopic() error {
	return s.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) error {
		topic, err := s.Broker.Topic(ctx, s.Topic)
		if err != nil {
			return err
		}
		s.topicID = topic.ID
		s.writer.UseCluster(topic.ClusterID)
		if s.cleanup, err = s.Broker.Cleanup(ctx, s.Topic); s.cleanup.Unknown {
			s.log.Warn("without the DescribeConfigs right, the input topic is treated as compacted: " +
				"its retention is not watched, and resends go through the journal")
		}
		return err
	})
}

func (s *session) clientOptions(ctx context.Context) []kgo.Opt {
	fallback := newSharedRange()
	return slices.Concat(s.Connection, []kgo.Opt{
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(s.Group),
		kgo.ConsumeTopics(s.Topic),
		kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.CooperativeStickyBalancer(), fallback),
		kgo.OnPartitionsAssigned(fallback.onAssigned),
		kgo.SessionTimeout(s.SessionTimeout),
		kgo.HeartbeatInterval(min(s.SessionTimeout/6, time.Second)),
		// Long enough that only the session timeout ever evicts us, which membership relies on.
		kgo.RebalanceTimeout(s.DrainTimeout + 2*s.SessionTimeout + 4*partingTimeout),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// The commit must pass transaction markers, or the lag never reads zero.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchPartitionBytes),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(time.Second),
		kgo.OnOffsetsFetched(s.onOffsetsFetched),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			s.giveUp(s.among(revoked[s.Topic]), time.Now().Add(s.DrainTimeout), true)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			for _, p := range s.among(lost[s.Topic])() {
				p.interrupt() // at once, even if a drain is under way
			}
			s.giveUp(s.among(lost[s.Topic]), time.Now(), false)
		}),
	})
}

// onOffsetsFetched takes on new partitions, before anything is fetched from them.
func (s *session) onOffsetsFetched(_ context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	// An answer with an error has no metadata, and would pass for an offset reset.
	for _, topic := range response.Topics {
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
			from, ours := offsets.ParseMetadata(fetched.Offset, *cmp.Or(fetched.Metadata, new("")))
			if s.adopt(fetched.Partition, from, ours) != nil {
				// The client remembers a pause across rebalances.
				client.ResumeFetchPartitions(map[string][]int32{s.Topic: {fetched.Partition}})
			}
		}
	}
	return nil
}

// adopt starts to own a partition. It returns nil if we do already, or are stopping.
func (s *session) adopt(number int32, from offsets.Checkpoint, ours bool) *partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.partitions[number] != nil {
		return nil
	}
	s.log.Info("partition assigned", "partition", number, "offset", from.Offset)
	s.partitions[number] = s.newPartition(number, from, ours)
	return s.partitions[number]
}

func (s *session) haltPartition(p *partition) {
	p.halt()
	s.evictIfHalted(p)
	p.releaseCommitWaiters()
}

// giveUp ends the ownership of some partitions. Running jobs have until the
// deadline; the others are left to the next owner.
func (s *session) giveUp(choose func() []*partition, deadline time.Time, commit bool) {
	s.stopping.Lock()
	defer s.stopping.Unlock()
	if partitions := choose(); len(partitions) > 0 {
		s.part(partitions, deadline, commit)
	}
}

// part is giveUp for a caller that holds s.stopping.
func (s *session) part(partitions []*partition, deadline time.Time, commit bool) {
	for _, p := range partitions {
		s.haltPartition(p)
	}
	for _, p := range partitions {
		p.awaitIdle(deadline)
	}
	for _, p := range partitions {
		p.interrupt()
	}
	deadline = time.Now().Add(interruptGrace)
	for _, p := range partitions {
		p.awaitIdle(deadline)
	}
	if commit {
		s.commitFinally(partitions)
	}
	s.mu.Lock()
	for _, p := range partitions {
		delete(s.partitions, p.number)
	}
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	for _, p := range partitions {
		p.disown()
		if <-p.ready; p.lease != nil {
			p.lease.Release(ctx)
		}
		p.unpinAll()
		s.log.Info("partition given up", "partition", p.number, "lost", !commit)
	}
	s.reviewCaution()
}

func (s *session) partition(number int32) *partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.partitions[number]
}

func (s *session) owned() []*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.partitions))
}

// among returns a function that lists which of these partitions we own.
func (s *session) among(numbers []int32) func() []*partition {
	return func() []*partition {
		return slices.DeleteFunc(s.owned(), func(p *partition) bool { return !slices.Contains(numbers, p.number) })
	}
}
