package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/contract"
)

// CopyRecord copies a fetched record into an allocation of its own. Keeping the original for long
// would keep its whole fetch response in memory.
func CopyRecord(r *kgo.Record, topicID uuid.UUID) contract.Record {
	record := contract.Record{
		Position:  contract.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset},
		TopicID:   topicID,
		Timestamp: r.Timestamp,
		Key:       r.Key,
		Value:     r.Value,
		Headers:   make(contract.Headers, 0, usualHeaders),
	}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, contract.Header(h))
	}
	return record.Clone()
}

// usualHeaders is a constant capacity, which lets CopyRecord's temporary header slice stay on the
// stack.
const usualHeaders = 16

// rereadBytes is how much one fetch asks for. Records of one key are often near
// each other, and a broker always returns at least one batch.
const rereadBytes = 256 << 10

var decompressor = kgo.DefaultDecompressor()

// Reread fetches records of one partition again. Each wanted record gives its
// Position and TopicID; the result has nil for one that Kafka no longer holds.
// Offsets are used again after a log was cut, so the caller must check that each
// record is the one it wanted.
func (c *Client) Reread(ctx context.Context, wanted []contract.Record) ([]*contract.Record, error) {
	found := make([]*contract.Record, len(wanted))
	if len(wanted) == 0 {
		return found, nil
	}
	topic, _, err := c.metadata(ctx, wanted[0].Topic)
	if err != nil {
		return nil, err
	}
	var fetched []*kgo.Record
	var from, end int64 // what the last fetch covered
	for i, want := range wanted {
		if Recreated(want.TopicID, topic.TopicID) || want.Offset < 0 || int(want.Partition) >= len(topic.Partitions) {
			continue
		}
		if want.Offset < from || want.Offset >= end {
			from = want.Offset
			fetched, end, err = c.fetch(ctx, topic, want.Position)
			if err != nil {
				return nil, fmt.Errorf("read %s again: %w", want.Position, err)
			}
		}
		at, there := slices.BinarySearchFunc(fetched, want.Offset, func(r *kgo.Record, offset int64) int { return int(r.Offset - offset) })
		if there {
			found[i] = new(CopyRecord(fetched[at], want.TopicID))
		}
	}
	return found, nil
}

// fetch returns the records from a position on, and the offset where they end.
func (c *Client) fetch(ctx context.Context, topic kmsg.MetadataResponseTopic, at contract.Position) ([]*kgo.Record, int64, error) {
	i := slices.IndexFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == at.Partition })
	if i < 0 {
		return nil, 0, kerr.UnknownTopicOrPartition
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition = at.Partition
	partition.FetchOffset = at.Offset
	partition.PartitionMaxBytes = rereadBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic: at.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition},
	}}
	response, err := request.RequestWith(ctx, c.batched.Broker(int(topic.Partitions[i].Leader)))
	if err != nil {
		return nil, 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, 0, errors.Join(errors.New("the broker's answer lacks the partition"), kerr.ErrorForCode(response.ErrorCode))
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: at.Topic, Partition: at.Partition, Offset: at.Offset}
	fetched, end := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], decompressor, nil)
	switch {
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
		return nil, at.Offset + 1, nil
	case fetched.Err == nil && end <= at.Offset:
		// A new leader that is catching up answers like this, and so does a slow read from tiered
		// storage. The record may well exist, so this is an error to retry.
		return nil, 0, errors.New("the broker returned nothing at that offset")
	}
	return fetched.Records, end, fetched.Err
}
