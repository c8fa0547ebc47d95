package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

const topicInterval = 2 * time.Second

var errTopicRecreated = errors.New("the input topic was deleted and created again")

// topic is an input topic, as it was when the session began.
type topic struct {
	// id is zero where the brokers give topics none.
	id      uuid.UUID
	cleanup broker.Cleanup
	// These are kept up to date. leaders counts the brokers that it is fetched from.
	partitions, leaders atomic.Int64
}

func (t *topic) update(described broker.Topic) {
	t.partitions.Store(int64(described.Partitions))
	t.leaders.Store(int64(described.Leaders))
}

// describeTopics waits for the input topics to exist.
func (s *session) describeTopics() error {
	e := s.engine
	return e.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) error {
		for _, name := range e.config.Topics {
			described, err := e.config.Broker.Topic(ctx, name)
			if err != nil {
				return err
			}
			cleanup, err := e.config.Broker.Cleanup(ctx, name)
			if err != nil {
				return err
			}
			if cleanup.Unknown {
				e.log.Warn("without the DescribeConfigs right, the input topic is treated as compacted: " +
					"its retention is not watched, and resends go through the journal")
			}
			e.writer.UseCluster(described.ClusterID)
			s.topics[name] = &topic{id: described.ID, cleanup: cleanup}
			s.topics[name].update(described)
		}
		return nil
	})
}

// reportAdded is for a partition that was added while keys were held. A key is held within its
// partition, and producers now place many keys in another one, which another replica may own.
func (p *partition) reportAdded(heldKeys int64) {
	p.engine.log.Error("a partition was added while keys are held; their new records may come in another partition, and run first",
		"topic", p.name.topic, "partition", p.name.number, "held_keys", heldKeys)
	p.engine.config.Note(health.Event{Code: api.ReasonPartitionsAdded, Count: 1})
}

// watchTopics ends the session if a topic is recreated. It also follows the topics' partitions and
// leaders, and reads the partitions' bounds for the lag.
func (s *session) watchTopics() {
	e := s.engine
	ids := map[string]uuid.UUID{}
	for name, topic := range s.topics {
		ids[name] = topic.id
	}
	check := func(ctx context.Context) error {
		for name, id := range ids {
			now, err := e.config.Broker.Topic(ctx, name)
			if err != nil {
				return err
			}
			if broker.Recreated(id, now.ID) {
				s.end(errTopicRecreated)
				return nil
			}
			if before := s.topics[name].partitions.Load(); int64(now.Partitions) > before {
				e.log.Warn("partitions were added to the input topic; a key that moves can overtake its older records",
					"topic", name, "before", before, "now", now.Partitions)
			}
			s.topics[name].update(now)
			ids[name] = cmp.Or(id, now.ID) // an upgrade of the brokers gives a topic its first id
		}
		s.client.UpdateFetchMaxBytes(s.fetchBytes(), fetchPartitionBytes)
		return s.readBounds(ctx)
	}
	every(s.ctx, topicInterval, nil, func() {
		_ = e.kafkaOutage.until(s.ctx, callTimeout, check) // it fails only as the session ends
	})
}
