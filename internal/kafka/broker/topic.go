package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/kafka/topics"
)

// Admin gives the administrative calls on the client's connections.
func (c *Client) Admin() *kadm.Client { return kadm.NewClient(c.batched) }

// Topic is what the cluster says of a topic.
type Topic struct {
	// ID is zero where the brokers give topics none.
	ID         uuid.UUID
	Partitions int
	ClusterID  string

	partitioner kafkaconn.Partitioner
}

// Topic describes a topic, or returns an error if there is no such topic.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	metadata, clusterID, err := c.metadata(ctx, name)
	return c.topicOf(metadata, clusterID), err
}

func (c *Client) topicOf(metadata kmsg.MetadataResponseTopic, clusterID string) Topic {
	return Topic{metadata.TopicID, len(metadata.Partitions), clusterID, c.connection.Partitioner}
}

// Recreated reports whether two ids of one topic name are those of different
// topics. A zero id is unknown, and so tells nothing.
func Recreated(before, now uuid.UUID) bool {
	return before != now && before != uuid.Nil && now != uuid.Nil
}

// PartitionFor returns the partition that [Client.Publish] would choose for the record.
func (t Topic) PartitionFor(r contract.Record) int32 {
	return int32(partitioner(t.partitioner)(r.Topic)(&kgo.Record{Partition: r.Partition, Key: r.Key}, t.Partitions))
}

func (c *Client) metadata(ctx context.Context, topic string) (_ kmsg.MetadataResponseTopic, clusterID string, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.batched)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, "", err
	}
	metadata := kmsg.MetadataResponseTopic{ErrorCode: kerr.UnknownTopicOrPartition.Code}
	if len(response.Topics) > 0 {
		metadata = response.Topics[0]
	}
	return metadata, *cmp.Or(response.ClusterID, new("")), problemOf(topic, metadata)
}

func problemOf(topic string, metadata kmsg.MetadataResponseTopic) error {
	err := kerr.ErrorForCode(metadata.ErrorCode)
	if err == nil && len(metadata.Partitions) == 0 {
		err = kerr.LeaderNotAvailable
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", topic, err)
	}
	return nil
}

// Cleanup is how a topic removes records.
type Cleanup struct {
	// Unknown means that the login lacks the DescribeConfigs right, or the broker that request.
	// Compacted is then true as well, which is the cautious assumption.
	Compacted, Unknown bool
	// Retention is zero when records are not removed by age.
	Retention time.Duration
}

// Cleanup reads a topic's settings.
func (c *Client) Cleanup(ctx context.Context, topic string) (Cleanup, error) {
	configs, err := topics.Configs(ctx, c.Admin(), topic)
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, topics.ErrNoConfigs) {
		return Cleanup{Compacted: true, Unknown: true}, nil
	}
	if err != nil {
		return Cleanup{}, err
	}
	policy := cmp.Or(configs["cleanup.policy"], "delete")
	cleanup := Cleanup{Compacted: strings.Contains(policy, "compact")}
	const century = 100 * 365 * 24 * time.Hour
	millis, _ := strconv.ParseInt(configs["retention.ms"], 10, 64)
	if strings.Contains(policy, "delete") && millis > 0 && millis < century.Milliseconds() {
		cleanup.Retention = time.Duration(millis) * time.Millisecond
	}
	return cleanup, nil
}
