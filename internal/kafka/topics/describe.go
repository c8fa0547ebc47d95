package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Layout is how a topic is spread over the brokers.
type Layout struct {
	Partitions, ReplicationFactor int
	// InSync is the least number of in-sync replicas that any partition has.
	InSync int
	// Leaderless counts the partitions that can be neither read nor written now.
	Leaderless int
	// Rights are what the login may do with the topic. A broker that does not say leaves it empty.
	Rights []kadm.ACLOperation
}

// Describe returns a topic's layout. Without such a topic, the error is [kerr.UnknownTopicOrPartition].
func Describe(ctx context.Context, admin *kadm.Client, name string) (Layout, error) {
	// Asking for the rights also keeps the client from answering out of its cache.
	details, err := admin.ListTopics(kadm.WithAuthorizedOps(ctx), name)
	detail, listed := details[name]
	switch {
	case err != nil:
	case !listed:
		err = kerr.UnknownTopicOrPartition
	default:
		err = detail.Err
	}
	if err != nil {
		return Layout{}, fmt.Errorf("describe topic %s: %w", name, err)
	}
	replicas := detail.Partitions.NumReplicas()
	layout := Layout{Partitions: len(detail.Partitions), ReplicationFactor: replicas, InSync: replicas, Rights: detail.AuthorizedOperations}
	for _, partition := range detail.Partitions {
		layout.InSync = min(layout.InSync, len(partition.ISR))
		if partition.Leader < 0 {
			layout.Leaderless++
		}
	}
	return layout, nil
}

// ErrNoConfigs means that the broker tells nobody a topic's settings, as some that only speak Kafka's
// protocol do not.
var ErrNoConfigs = errors.New("the broker does not support DescribeConfigs")

// Configs returns the settings in force on a topic, inherited ones included. It takes the
// DescribeConfigs right.
func Configs(ctx context.Context, admin *kadm.Client, name string) (map[string]string, error) {
	var resource kadm.ResourceConfig
	described, err := admin.DescribeTopicConfigs(ctx, name)
	if err == nil {
		resource, err = described.On(name, func(r *kadm.ResourceConfig) error { return r.Err })
	}
	if err != nil && unsupported(ctx, admin, kmsg.DescribeConfigs, err) {
		err = ErrNoConfigs
	}
	if err != nil {
		return nil, fmt.Errorf("read the settings of topic %s: %w", name, err)
	}
	configs := map[string]string{}
	for _, config := range resource.Configs {
		configs[config.Key] = config.MaybeValue()
	}
	return configs, nil
}

// unsupported reports whether a request failed because the brokers do not offer it. They say so in their
// answer, or by leaving it out of their list of requests.
func unsupported(ctx context.Context, admin *kadm.Client, request kmsg.Key, failure error) bool {
	if answer, answered := errors.AsType[*kerr.Error](failure); answered {
		return slices.Contains([]*kerr.Error{kerr.UnsupportedVersion, kerr.InvalidRequest, kerr.PolicyViolation}, answer)
	}
	brokers, _ := admin.ApiVersions(ctx) // a broker that is down tells nothing
	for _, versions := range brokers {
		if versions.Err != nil {
			continue
		}
		if _, offered := versions.KeyMaxVersion(request.Int16()); !offered {
			return true
		}
	}
	return false
}

// sameValue compares as Kafka reads: "delete, compact" is "compact,delete".
func sameValue(a, b string) bool {
	items := func(list string) []string {
		return slices.Sorted(strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))))
	}
	return slices.Equal(items(a), items(b))
}
