package duties

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/replay"
)

const (
	measureLagEvery = 10 * time.Second
	lagTimeout      = 5 * time.Second
)

// watchLag keeps an integration's lag up to date while no replica reports it, until ctx ends.
func watchLag(ctx context.Context, directory *replay.Directory, service *replay.Service) {
	db := service.Config().DB
	measure := func(ctx context.Context) (bool, error) {
		// The group and the topic may have changed since the console started.
		current, err := directory.For(ctx, service.Integration())
		if err != nil {
			return true, err
		}
		ctx, cancel := context.WithTimeout(ctx, lagTimeout)
		defer cancel()
		config := current.Config()
		lag, known, err := groupLag(ctx, config.Broker.Admin(), config.Group, config.InputTopic)
		if err != nil || !known {
			return true, err
		}
		return true, counts.SetGroupLag(ctx, db, service.Integration(), lag)
	}
	repeat(ctx, service.Config().Logger, duty{
		name: "measure the lag", every: measureLagEvery, round: measure,
		when: func() bool { return hasNoReplica(ctx, service) },
	})
}

// groupLag counts the offsets that a consumer group has yet to commit, whether or not it has
// members. A partition without a commit counts from its start. An empty topic stands for
// those that the group is known to read; if there are none, its lag is not known.
//
// Any partition that cannot be measured is an error, since a sum without it would be too low.
func groupLag(ctx context.Context, admin *kadm.Client, group, topic string) (lag int64, known bool, err error) {
	commits, err := admin.FetchOffsets(ctx, group)
	if err == nil {
		err = commits.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, false, err
	}
	topics := []string{topic}
	if topic == "" {
		described, err := admin.DescribeGroups(ctx, group)
		if err != nil {
			return 0, false, err
		}
		read := described.AssignedPartitions()
		read.Merge(commits.Partitions())
		topics = read.Topics()
	}
	if len(topics) == 0 {
		return 0, false, nil
	}
	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, endErr := admin.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return 0, false, err
	}
	ends.Each(func(end kadm.ListedOffset) {
		start, _ := starts.Lookup(end.Topic, end.Partition) // a partition that has just been added starts at 0
		commit, _ := commits.Lookup(end.Topic, end.Partition)
		lag += max(end.Offset-max(start.Offset, commit.At), 0)
	})
	return lag, true, nil
}
