package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
)

// session is one Kafka client's membership of the group. It ends at shutdown, or when what
// it knows cannot be trusted: it was fenced, its last topic has gone, or the store went back.
type session struct {
	patience   patience
	engine     *Engine
	client     *kgo.Client
	membership *membership
	// inputs is replaced only by watchTopics, which checkTopics wakes.
	inputs      atomic.Pointer[topicSet]
	checkTopics signal

	ctx        context.Context
	end        context.CancelCauseFunc
	goroutines sync.WaitGroup

	// revoking is held while partitions are given up. A rebalance that comes during
	// shutdown thus waits for the drain.
	revoking sync.Mutex
	// polling is held from a poll until its records are tied to their partitions,
	// so that records of an old assignment never reach a new one.
	polling sync.Mutex

	mu         sync.Mutex
	partitions map[topicPartition]*partition
	// granted is what the group has assigned to the client, by topic. It outlasts the partitions of a topic that is gone.
	granted map[string][]int32

	// fromStart passes from onOffsetsFetched to adjustOffsets, which the client calls one after the other.
	fromStart []topicPartition

	committing    sync.Mutex
	metadataLimit int // under committing
	commitNow     signal

	// checkDue wakes pollDueWork. drains counts the queues that are being drained, and
	// moreDue says that others are due, for which there was no room.
	checkDue signal
	drains   atomic.Int64
	moreDue  atomic.Bool

	// backlog is the latest count of the parked messages, or nil.
	backlog atomic.Pointer[backlog]

	// These are the session's side of crashWatch. reviewing orders the changes of isolating.
	reviewing               sync.Mutex
	isolating, culpritFound atomic.Bool
	isolatedRuns            atomic.Int64
}

const (
	// The client holds one fetch from each broker, as it came. The brokers share allFetchBytes.
	allFetchBytes       = 8 << 20
	maxFetchBytes       = 4 << 20
	fetchPartitionBytes = 1 << 20
	// With a filter, a fetch has few messages, and each fetch costs a round trip to the journal.
	filteredFetchFactor = 3
	// fetchWait is also how long a resumed partition can wait for its first fetch.
	fetchWait = 250 * time.Millisecond
	// leaveTimeout bounds each of the last commit, releasing the leases and leaving the group.
	leaveTimeout = 3 * time.Second
)

// runSession joins the group, consumes until the session ends, drains, and leaves. It returns why it ended.
func (e *Engine) runSession(ctx context.Context) error {
	s := &session{
		engine: e, membership: newMembership(e.config.Group, e.config.SessionTimeout),
		granted: map[string][]int32{}, checkTopics: newSignal(), partitions: map[topicPartition]*partition{},
		metadataLimit: offsets.MetadataLimit, commitNow: newSignal(), checkDue: newSignal(),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	s.inputs.Store(&topicSet{topics: map[string]*topic{}})
	if err := s.awaitTopics(); err != nil {
		return err
	}
	s.startDueWork(0) // nothing may start before we know whether the integration is paused

	// Heartbeats and commits go on through the drain, after s.ctx has ended.
	inGroup, leftGroup := context.WithCancel(context.WithoutCancel(ctx))
	defer leftGroup()
	var err error
	s.client, err = kgo.NewClient(s.clientOptions(inGroup)...)
	if err != nil {
		return err
	}
	e.session.Store(s)
	s.goroutines.Go(func() { s.membership.keep(inGroup, s.client) })
	s.goroutines.Go(func() { every(inGroup, commitInterval, s.commitNow, func() { s.commitProgress(inGroup) }) })
	s.goroutines.Go(func() { every(s.ctx, housekeepingInterval, nil, s.reportStalls) })
	s.goroutines.Go(s.pollDueWork)
	s.goroutines.Go(s.watchTopics)
	s.goroutines.Go(s.keepHouse)
	s.goroutines.Go(s.poll)

	<-s.ctx.Done()
	deadline := time.Now().Add(e.config.DrainTimeout)
	for _, p := range s.owned() {
		p.stopTasks() // at once, even if a rebalance is still draining other partitions
	}
	s.revoke(s.owned, deadline, withCommit)
	leaving, cancel := context.WithTimeout(inGroup, leaveTimeout)
	defer cancel()
	_ = s.client.LeaveGroupContext(leaving) // at worst, the session times out
	leftGroup()
	s.client.Close()
	s.goroutines.Wait()
	e.session.Store(nil)
	return context.Cause(s.ctx)
}

func (s *session) clientOptions(ctx context.Context) []kgo.Opt {
	c := &s.engine.config
	fallback := newSharedRange()
	return slices.Concat(c.Connection.Options, []kgo.Opt{
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(c.Group),
		kgo.ConsumeTopics(s.inputs.Load().names()...),
		kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.CooperativeStickyBalancer(), fallback),
		kgo.OnPartitionsAssigned(fallback.onAssigned),
		kgo.SessionTimeout(c.SessionTimeout),
		kgo.HeartbeatInterval(min(c.SessionTimeout/6, time.Second)),
		// Long enough that only the session timeout ever evicts us, which membership relies on.
		kgo.RebalanceTimeout(c.DrainTimeout + 2*c.SessionTimeout + 4*leaveTimeout),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// The commit must pass transaction markers, or the lag never reads zero.
		kgo.KeepControlRecords(),
		kgo.WithDecompressor(fetch.Decompressor{}),
		kgo.FetchMaxBytes(s.fetchBytes()),
		kgo.FetchMaxPartitionBytes(fetchPartitionBytes),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(time.Second),
		kgo.MetadataMaxAge(broker.MetadataMaxAge), // the group's leader rebalances when it sees a new partition
		kgo.OnOffsetsFetched(s.onOffsetsFetched),
		kgo.AdjustFetchOffsetsFn(s.adjustOffsets),
		kgo.OnPartitionsRevoked(s.onRevoked),
		kgo.OnPartitionsLost(s.onLost),
	})
}

// fetchBytes is the limit on a fetch from one broker.
func (s *session) fetchBytes() int32 {
	leaders := max(1, s.inputs.Load().leaders)
	bytes := min(max(allFetchBytes/leaders, fetchPartitionBytes), maxFetchBytes)
	if s.engine.config.Plan.Filter != nil {
		bytes *= filteredFetchFactor
	}
	return int32(bytes)
}

// partition returns nil for one that we do not own.
func (s *session) partition(name topicPartition) *partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.partitions[name]
}

func (s *session) owned() []*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.partitions))
}

// active returns the partitions in which tasks may start.
func (s *session) active() []*partition {
	return slices.DeleteFunc(s.owned(), func(p *partition) bool { return !p.leased() || p.halted() })
}
