package broker

import (
	"context"
	"fmt"
)

// IsRead reports whether a member of some consumer group has been assigned a partition of
// the topic. It knows only the groups that the login may describe.
func (c *Client) IsRead(ctx context.Context, topic string) (bool, error) {
	groups, err := c.Admin().DescribeGroups(ctx)
	if len(groups.AssignedPartitions()[topic]) > 0 {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("ask Kafka who reads %s: %w", topic, err)
	}
	return false, nil
}
