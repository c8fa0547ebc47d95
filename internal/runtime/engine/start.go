package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Start is where a group that has never run begins. The zero Start is the earliest record.
type Start struct {
	Latest bool
	// Time is that of the first record to read, unless it is zero.
	Time time.Time
}

// ensureStart commits the start position for a group that has never run, before the group is
// joined. From then on, a partition without an offset is one that came later, and is read whole.
// The journal notes the group as well, since Kafka drops idle offsets, and there may be no topic
// yet. It fails only when ctx ends.
func (e *Engine) ensureStart(ctx context.Context) error {
	var known bool
	err := e.readOutage.until(ctx, callTimeout, func(ctx context.Context) (err error) {
		known, err = e.writer.KnowsGroup(ctx, e.config.Group)
		return err
	})
	if err != nil || known {
		return err
	}
	if e.config.Start != (Start{}) {
		if err := e.commitStart(ctx); err != nil {
			return err
		}
	}
	return e.readOutage.until(ctx, callTimeout, func(ctx context.Context) error { return e.writer.NoteGroup(ctx, e.config.Group) })
}

// commitStart chooses the offsets once, so that a commit which has to be repeated skips nothing more.
func (e *Engine) commitStart(ctx context.Context) error {
	var offsets kadm.Offsets
	err := e.kafkaOutage.until(ctx, callTimeout, func(ctx context.Context) error {
		hasRun, err := e.groupHasOffsets(ctx)
		if err == nil && !hasRun {
			offsets, err = e.startOffsets(ctx)
		}
		return err
	})
	if err != nil || len(offsets) == 0 {
		return err
	}
	return e.kafkaOutage.until(ctx, callTimeout, func(ctx context.Context) error {
		answers, err := e.config.Broker.Admin().CommitOffsets(ctx, e.config.Group, offsets)
		err = cmp.Or(err, answers.Error())
		// Kafka refuses a commit from outside a group that has members. One of those has started it, then.
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) {
			return nil
		}
		if err == nil {
			e.log.Info("the group has never run, so its offsets have been set as WAYBILL_START_FROM says", "topics", len(offsets))
		}
		return err
	})
}

func (e *Engine) groupHasOffsets(ctx context.Context) (found bool, _ error) {
	commits, err := e.config.Broker.Admin().FetchOffsets(ctx, e.config.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return false, nil
	}
	commits.Each(func(o kadm.OffsetResponse) { found = found || o.At >= 0 })
	return found, cmp.Or(err, commits.Error())
}

// startOffsets fails for a topic that may exist and cannot be asked, since that would later be read from its start.
func (e *Engine) startOffsets(ctx context.Context) (kadm.Offsets, error) {
	described, err := e.config.Broker.Inputs(ctx, e.config.Inputs)
	if err != nil {
		return nil, err
	}
	for _, err := range described.Failed {
		if !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, err
		}
	}
	topics := slices.Collect(maps.Keys(described.Found))
	if len(topics) == 0 {
		return kadm.Offsets{}, nil
	}
	admin := e.config.Broker.Admin()
	var listed kadm.ListedOffsets
	if start := e.config.Start; start.Latest {
		// The records of a transaction that is still open have yet to appear, so this end is before them.
		listed, err = admin.ListCommittedOffsets(ctx, topics...)
	} else {
		listed, err = admin.ListOffsetsAfterMilli(ctx, max(start.Time.UnixMilli(), 0), topics...)
	}
	if err := cmp.Or(err, listed.Error()); err != nil {
		return nil, err
	}
	offsets := kadm.Offsets{}
	listed.Each(func(o kadm.ListedOffset) { offsets.AddOffset(o.Topic, o.Partition, o.Offset, -1) })
	return offsets, nil
}
