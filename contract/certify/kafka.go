package certify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const inputPartitions = 3

// newKafkaClient makes a client that writes to the partition that a record
// names, and uncompressed, so that a record's size is what a scenario made it.
func newKafkaClient(brokers []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.FetchMaxWait(250 * time.Millisecond),
	}, opts...)...)
}

func (in *instance) createTopic(ctx context.Context, topic string, partitions int32) error {
	if _, err := in.testbed.admin.CreateTopic(ctx, partitions, -1, nil, topic); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	in.onClose(func(ctx context.Context) error {
		in.testbed.kafka.PurgeTopicsFromClient(topic)
		_, err := in.testbed.admin.DeleteTopic(ctx, topic)
		return err
	})
	return nil
}

// The values of max.message.bytes with which a topic takes any record of the
// suite's, or none at all.
const acceptAll, refuseAll = 1 << 20, 10

func (t *trial) limitTopic(topic string, maxBytes int) {
	value := strconv.Itoa(maxBytes)
	altered, err := t.testbed.admin.AlterTopicConfigs(t.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: &value}}, topic)
	t.must(err, "set a topic's size limit")
	t.must(altered[0].Err, "set a topic's size limit")
	t.waitFor("the broker applies a topic's size limit", func() bool {
		described, err := t.testbed.admin.DescribeTopicConfigs(t.ctx, topic)
		return err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool {
			return c.Key == "max.message.bytes" && c.MaybeValue() == value
		})
	})
}

// members counts the group's members, or gives 0 while the group is not stable.
func (t *trial) members() int {
	groups, err := t.testbed.admin.DescribeGroups(t.ctx, t.app)
	if err != nil || groups[t.app].State != "Stable" {
		return 0
	}
	return len(groups[t.app].Members)
}

func (in *instance) evictMembers(ctx context.Context) error {
	groups, err := in.testbed.admin.DescribeGroups(ctx, in.app)
	if err != nil || len(groups[in.app].Members) == 0 {
		return err
	}
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = in.app
	for _, member := range groups[in.app].Members {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID, InstanceID: member.InstanceID})
	}
	_, err = request.RequestWith(ctx, in.testbed.kafka)
	return err
}

func (in *instance) deleteGroup(ctx context.Context) error {
	for {
		if err := in.evictMembers(ctx); err != nil {
			return err
		}
		_, err := in.testbed.admin.DeleteGroup(ctx, in.app)
		switch {
		case errors.Is(err, kerr.GroupIDNotFound):
			return nil
		case !errors.Is(err, kerr.NonEmptyGroup):
			return err
		}
		time.Sleep(100 * time.Millisecond) // A join of the killed adapter was still on its way.
	}
}

// committed says whether the group's offset has passed a record.
func (t *trial) committed(r *kgo.Record) bool {
	offsets, err := t.testbed.admin.FetchOffsets(t.ctx, t.app)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return false
	}
	t.must(err, "read the group's offsets")
	offset, ok := offsets.Lookup(r.Topic, r.Partition)
	return ok && offset.At > r.Offset
}

// A topicReader holds what has been read of a topic so far.
type topicReader struct {
	mu      sync.Mutex
	client  *kgo.Client
	next    map[int32]int64
	records []*kgo.Record
}

func (t *trial) reader(topic string) *topicReader {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readers[topic] == nil {
		client, err := newKafkaClient(t.testbed.brokers, kgo.ConsumeTopics(topic), kgo.KeepControlRecords(),
			kgo.ConsumeResetOffset(kgo.NewOffset().At(0)))
		t.must(err, "read "+topic)
		t.readers[topic] = &topicReader{client: client, next: map[int32]int64{}}
		t.undo = append(t.undo, func(context.Context) error {
			client.Close()
			return nil
		})
	}
	return t.readers[topic]
}

// records returns a message's records. It reads up to the topic's current end offsets, so an empty
// result proves that there are none yet.
func (t *trial) records(topic, id string) []*kgo.Record {
	return slices.DeleteFunc(t.allRecords(topic), func(record *kgo.Record) bool { return headersOf(record)["x-bip-message-id"] != id })
}

func (t *trial) allRecords(topic string) []*kgo.Record {
	var ends kadm.ListedOffsets
	t.waitFor("the broker gives the end offsets of "+topic, func() bool {
		var err error
		ends, err = t.testbed.admin.ListEndOffsets(t.ctx, topic)
		return err == nil && ends.Error() == nil
	})
	r := t.reader(topic)
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, end := range ends[topic] {
		for r.next[partition] < end.Offset {
			fetches := r.client.PollFetches(t.ctx)
			t.must(fetches.Err(), "read "+topic)
			for _, record := range fetches.Records() {
				r.records = append(r.records, record)
				r.next[record.Partition] = record.Offset + 1
			}
		}
	}
	return slices.Clone(r.records)
}

// headers maps each lower-cased name to its last value.
type headers map[string]string

func headersOf(r *kgo.Record) headers {
	h := headers{}
	for _, header := range r.Headers {
		h[strings.ToLower(header.Key)] = string(header.Value)
	}
	return h
}

// get tells an absent header, nil, from an empty one.
func (h headers) get(name string) *string {
	if value, ok := h[name]; ok {
		return &value
	}
	return nil
}
