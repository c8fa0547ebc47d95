package broker

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Admin gives the administrative calls on the client's connections.
func (c *Client) Admin() *kadm.Client { return kadm.NewClient(c.batched) }

// TopicID returns the id of a topic, or an error if there is no such topic.
func (c *Client) TopicID(ctx context.Context, topic string) (uuid.UUID, error) {
	metadata, err := c.metadata(ctx, topic)
	return metadata.TopicID, err
}

func (c *Client) metadata(ctx context.Context, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.batched)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	metadata := kmsg.MetadataResponseTopic{ErrorCode: kerr.UnknownTopicOrPartition.Code}
	if len(response.Topics) > 0 {
		metadata = response.Topics[0]
	}
	if err := kerr.ErrorForCode(metadata.ErrorCode); err != nil {
		return metadata, fmt.Errorf("topic %s: %w", topic, err)
	}
	return metadata, nil
}

// Cleanup is how a topic removes records.
type Cleanup struct {
	Compacted bool
	// Retention is zero when records are not removed by age.
	Retention time.Duration
}

// Cleanup reads a topic's settings, which takes the DescribeConfigs right.
func (c *Client) Cleanup(ctx context.Context, topic string) (Cleanup, error) {
	described, err := c.Admin().DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return Cleanup{}, err
	}
	resource, err := described.On(topic, func(r *kadm.ResourceConfig) error { return r.Err })
	var cleanup Cleanup
	deletes := true
	for _, config := range resource.Configs {
		switch value := config.MaybeValue(); config.Key {
		case "cleanup.policy":
			cleanup.Compacted, deletes = strings.Contains(value, "compact"), strings.Contains(value, "delete")
		case "retention.ms":
			const century = 100 * 365 * 24 * time.Hour
			if millis, _ := strconv.ParseInt(value, 10, 64); millis > 0 && millis < century.Milliseconds() {
				cleanup.Retention = time.Duration(millis) * time.Millisecond
			}
		}
	}
	if !deletes {
		cleanup.Retention = 0
	}
	return cleanup, err
}
