package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/kafka/broker"
)

const topicInterval = 2 * time.Second

var errTopicRecreated = errors.New("the input topic was deleted and created again")

// topic is an input topic, as it was when the session began.
type topic struct {
	// id is zero where the brokers give topics none.
	id      uuid.UUID
	cleanup broker.Cleanup
	// leaders counts the brokers that it is fetched from.
	leaders int
	// partitions is kept up to date.
	partitions atomic.Int64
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
			s.topics[name] = &topic{id: described.ID, cleanup: cleanup, leaders: described.Leaders}
			s.topics[name].partitions.Store(int64(described.Partitions))
		}
		return nil
	})
}

// watchTopics ends the session if a topic is recreated, and reads the partitions' bounds for the lag.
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
			s.topics[name].partitions.Store(int64(now.Partitions))
			ids[name] = cmp.Or(id, now.ID) // an upgrade of the brokers gives a topic its first id
		}
		return s.readBounds(ctx)
	}
	every(s.ctx, topicInterval, nil, func() {
		_ = e.kafkaOutage.until(s.ctx, callTimeout, check) // it fails only as the session ends
	})
}
