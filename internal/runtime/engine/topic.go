package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

const (
	topicInterval = 2 * time.Second
	// patternInterval is longer, since the answer describes every topic of the cluster.
	patternInterval = 5 * time.Second
	// missesToRetire allows for one answer from a broker that is behind.
	missesToRetire  = 2
	describesAtOnce = 16
)

var errTopicsGone = errors.New("no input topic is left: it was deleted, created again or closed to us")

// topic is one life of an input topic. One that is deleted and created again is a new topic,
// which takes over in these steps:
//
//  1. Whoever notices marks the old one as gone.
//  2. retireTopics gives up its partitions, and has the client drop it.
//  3. The group rebalances, and onRevoked notes that they are no longer granted.
//  4. adoptTopics takes on the new one, and the group assigns it.
type topic struct {
	// id is zero where the brokers gave topics none when it was first seen.
	id      uuid.UUID
	cleanup broker.Cleanup
	// partitions is kept up to date.
	partitions atomic.Int64
	// gone stops its commits, which could reach its successor, until it is retired.
	gone atomic.Bool

	// These belong to watchTopics. An upgrade of the brokers gives a topic its first id.
	latestID uuid.UUID
	misses   int
}

// topicSet is the session's topics at one moment. It is replaced, and never changed.
type topicSet struct {
	topics map[string]*topic
	// failures says why listed topics are not among them.
	failures []error
	// leaders counts the brokers that they are fetched from.
	leaders int
}

func (i *topicSet) names() []string { return slices.Sorted(maps.Keys(i.topics)) }

// awaitTopics waits until there is an input topic to read. It goes on without those that are missing.
func (s *session) awaitTopics() error {
	e := s.engine
	return e.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) error {
		described, err := e.config.Broker.Inputs(ctx, e.config.Inputs)
		if err == nil {
			_, err = s.adoptTopics(ctx, described)
		}
		if now := s.inputs.Load(); err == nil && len(now.topics) == 0 {
			noMatch := fmt.Errorf("no topic that this login may see matches %s: %w", e.config.Inputs.Pattern(), kerr.UnknownTopicOrPartition)
			return cmp.Or(errors.Join(now.failures...), noMatch)
		}
		return err
	})
}

// watchTopics follows topics as they come, grow and go, and reads the partitions' bounds for the lag.
func (s *session) watchTopics() {
	e := s.engine
	interval := topicInterval
	if e.config.Inputs.Pattern() != "" {
		interval = patternInterval
	}
	every(s.ctx, interval, s.checkTopics, func() {
		var described broker.Inputs
		err := e.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) (err error) {
			described, err = e.config.Broker.Inputs(ctx, e.config.Inputs)
			return err
		})
		if err != nil { // the session has ended
			return
		}
		s.compareTopics(described)
		// These are tried once in a round, so that one topic's trouble does not keep another from being retired.
		ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
		defer cancel()
		if err := errors.Join(s.consumeNewTopics(ctx, described), s.readBounds(ctx)); err != nil && s.ctx.Err() == nil {
			e.kafkaOutage.report(err)
		}
		s.retireTopics()
	})
}

func (s *session) consumeNewTopics(ctx context.Context, described broker.Inputs) error {
	added, err := s.adoptTopics(ctx, described)
	if len(added) > 0 {
		s.engine.log.Info("reading new input topics", "topics", added)
		s.client.AddConsumeTopics(added...)
	}
	s.client.UpdateFetchMaxBytes(s.fetchBytes(), fetchPartitionBytes)
	return err
}

// compareTopics marks the topics that are gone, and notes added partitions.
func (s *session) compareTopics(described broker.Inputs) {
	for name, t := range s.inputs.Load().topics {
		now, found := described.Found[name]
		switch {
		case found && broker.Recreated(t.latestID, now.ID):
			t.gone.Store(true)
		case found:
			if before := t.partitions.Swap(int64(now.Partitions)); int64(now.Partitions) > before {
				s.engine.log.Warn("partitions were added to the input topic; a key that moves can overtake its older records",
					"topic", name, "before", before, "now", now.Partitions)
			}
			t.latestID = cmp.Or(t.latestID, now.ID)
			t.misses = 0
		case !errors.Is(described.Failed[name], kerr.LeaderNotAvailable):
			t.misses++
			if t.misses >= missesToRetire {
				t.gone.Store(true)
			}
		}
	}
}

// adoptTopics adds the topics that the session does not have yet, and returns their names.
func (s *session) adoptTopics(ctx context.Context, described broker.Inputs) (added []string, _ error) {
	e := s.engine
	now := &topicSet{topics: maps.Clone(s.inputs.Load().topics), leaders: described.Leaders}
	for _, name := range slices.Sorted(maps.Keys(described.Failed)) {
		now.failures = append(now.failures, described.Failed[name])
	}
	var describing errgroup.Group
	describing.SetLimit(describesAtOnce)
	for name, found := range described.Found {
		// The client starts to fetch only what the group assigns anew.
		if now.topics[name] != nil || s.isGranted(name) {
			continue
		}
		t := &topic{id: found.ID, latestID: found.ID}
		t.partitions.Store(int64(found.Partitions))
		now.topics[name] = t
		added = append(added, name)
		e.writer.UseCluster(found.ClusterID)
		describing.Go(func() (err error) {
			t.cleanup, err = e.config.Broker.Cleanup(ctx, name)
			return err
		})
	}
	if err := describing.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(added)
	if i := slices.IndexFunc(added, func(name string) bool { return now.topics[name].cleanup.Unknown }); i >= 0 {
		e.log.Warn("without the DescribeConfigs right, the input topic is treated as compacted: "+
			"its retention is not watched, and resends go through the journal", "topic", added[i])
	}
	s.inputs.Store(now)
	return added, nil
}

// retireTopics gives up the topics that are gone, while the others go on. Once the group has
// taken their partitions away, adoptTopics can take on a successor.
func (s *session) retireTopics() {
	now := *s.inputs.Load()
	gone := slices.DeleteFunc(now.names(), func(name string) bool { return !now.topics[name].gone.Load() })
	if len(gone) == 0 {
		return
	}
	if len(gone) == len(now.topics) {
		s.end(errTopicsGone)
		return
	}
	s.engine.log.Warn("input topics were deleted, created again or closed to us; the others go on", "topics", gone)
	now.topics = maps.Clone(now.topics)
	maps.DeleteFunc(now.topics, func(name string, _ *topic) bool { return slices.Contains(gone, name) })
	s.inputs.Store(&now)
	s.revoke(func() []*partition {
		return slices.DeleteFunc(s.owned(), func(p *partition) bool { return !slices.Contains(gone, p.name.topic) })
	}, time.Now().Add(s.engine.config.DrainTimeout), withoutCommit)
	s.client.PurgeTopicsFromConsuming(gone...)
}

func isTopicGone(err error) bool {
	return errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition)
}

// markGone is for what notices before watchTopics does.
func (s *session) markGone(name string) {
	if t := s.inputs.Load().topics[name]; t != nil {
		t.gone.Store(true)
		s.checkTopics.send()
	}
}

// topicReasons has one reason for each kind of failure among the listed topics that are not being read.
func (s *session) topicReasons() (reasons []api.Reason) {
	const named = 5
	byCode := map[api.ReasonCode][]error{}
	for _, err := range s.inputs.Load().failures {
		code := kafkaCode(err)
		if code != api.ReasonKafkaUnavailable && len(byCode[code]) < named { // a new topic has no leader for a moment
			byCode[code] = append(byCode[code], err)
		}
	}
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		reasons = append(reasons, health.Failure(code, errors.Join(byCode[code]...)))
	}
	return reasons
}

// reportAdded is for a partition that was added while keys were held. A key is held within its
// partition, and producers now place many keys in another one, which another replica may own.
func (p *partition) reportAdded(heldKeys int64) {
	p.engine.log.Error("a partition was added while keys are held; their new records may come in another partition, and run first",
		"topic", p.name.topic, "partition", p.name.number, "held_keys", heldKeys)
	p.engine.config.Note(health.Event{Code: api.ReasonPartitionsAdded, Count: 1})
}
