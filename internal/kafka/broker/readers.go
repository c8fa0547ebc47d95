package broker

import (
	"context"
	"fmt"
)

// IsRead reports whether a member of some consumer group has been assigned a partition of
// the topic. It knows only the groups that the login may describe.
func (c *Client) IsRead(ctx context.Context, topic string) (bool, error) {
	classic, err := c.Admin().DescribeGroups(ctx)
	newer, _ := c.Admin().DescribeConsumerGroups(ctx) // a broker before Kafka 4 has none, and refuses the request
	if len(classic.AssignedPartitions()[topic])+len(newer.AssignedPartitions()[topic]) > 0 {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("ask Kafka who reads %s: %w", topic, err)
	}
	return false, nil
}
