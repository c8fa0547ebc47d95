package testenv

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
)

// Broker is one test's way to Kafka. Its methods fail that test on any error.
type Broker struct {
	Addrs []string     // bootstrap addresses
	Admin *kadm.Client // for what the methods do not cover

	t testing.TB
}

// Kafka returns the cluster that WAYBILL_TEST_KAFKA names, or else an embedded
// broker of the test's own. The former is shared, so take the names of topics
// and groups from Topic and Name.
func Kafka(t testing.TB) *Broker {
	t.Helper()
	if addrs := strings.Fields(strings.ReplaceAll(os.Getenv(KafkaVariable), ",", " ")); len(addrs) > 0 {
		return KafkaAt(t, addrs...)
	}
	fake, err := fakekafka.Start(fakekafka.Config{})
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	return KafkaAt(t, fake.Addr())
}

// KafkaAt is Kafka for a broker that the test started, to break or restart it.
func KafkaAt(t testing.TB, addrs ...string) *Broker {
	t.Helper()
	b := &Broker{Addrs: addrs, t: t}
	b.Admin = kadm.NewClient(b.Client())
	return b
}

// Bootstrap returns Addrs as KAFKA_BOOTSTRAP_SERVERS takes them.
func (b *Broker) Bootstrap() string { return strings.Join(b.Addrs, ",") }

// Client returns a new client, which is closed when the test ends.
func (b *Broker) Client(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client := b.dial(opts...)
	b.t.Cleanup(client.Close)
	return client
}

func (b *Broker) dial(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	defaults := []kgo.Opt{kgo.SeedBrokers(b.Addrs...), kgo.MetadataMinAge(Tick), kgo.FetchMaxWait(250 * time.Millisecond)}
	client, err := kgo.NewClient(append(defaults, opts...)...)
	require.NoError(b.t, err)
	return client
}

// Topic creates a topic under a new name, and returns the name. Each config is
// a "name=value", such as "cleanup.policy=compact".
func (b *Broker) Topic(partitions int, configs ...string) string {
	b.t.Helper()
	name := Name("test-")
	b.CreateTopic(name, partitions, configs...)
	return name
}

// CreateTopic is Topic with a given name. It returns when every partition has
// a leader that answers. The topic is deleted when the test ends.
func (b *Broker) CreateTopic(name string, partitions int, configs ...string) {
	b.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	settings := map[string]*string{}
	for _, config := range configs {
		key, value, ok := strings.Cut(config, "=")
		require.True(b.t, ok, "topic config %q is not name=value", config)
		settings[key] = &value
	}
	_, err := b.Admin.CreateTopic(ctx, int32(partitions), -1, settings, name)
	require.NoError(b.t, err, "create topic %s", name)
	b.t.Cleanup(func() {
		// The test may have deleted the topic, or stopped its broker.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_, _ = b.Admin.DeleteTopic(ctx, name)
	})
	Eventually(b.t, "the leaders of "+name, func() bool {
		ends, err := b.Admin.ListEndOffsets(ctx, name)
		return err == nil && ends.Error() == nil && len(ends[name]) == partitions
	})
}

// Produce writes records to a topic in order, partitioned by key, and waits
// for the broker. It sets each record's Topic, Partition and Offset.
func (b *Broker) Produce(topic string, records ...*kgo.Record) {
	b.t.Helper()
	b.produce(kgo.StickyKeyPartitioner(nil), topic, records)
}

// ProduceTo is Produce to one partition.
func (b *Broker) ProduceTo(topic string, partition int32, records ...*kgo.Record) {
	b.t.Helper()
	for _, r := range records {
		r.Partition = partition
	}
	b.produce(kgo.ManualPartitioner(), topic, records)
}

func (b *Broker) produce(partitioner kgo.Partitioner, topic string, records []*kgo.Record) {
	b.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	batchBytes := 1_000_000 // under Kafka's default limit, unless one record needs more
	for _, r := range records {
		r.Topic = topic
		size := len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += len(h.Key) + len(h.Value) + 10
		}
		batchBytes = max(batchBytes, size+1024)
	}
	client := b.dial(kgo.RecordPartitioner(partitioner), kgo.ProducerBatchMaxBytes(int32(batchBytes)))
	defer client.Close()
	require.NoError(b.t, client.ProduceSync(ctx, records...).FirstErr(), "produce to %s", topic)
}

// Read reads a topic from its start, outside any group, until it has at least
// count records. Those of open or aborted transactions are left out.
func (b *Broker) Read(topic string, count int) []*kgo.Record {
	b.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	client := b.dial(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	var records []*kgo.Record
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		require.NoError(b.t, fetches.Err(), "read %d of %d records from %s", len(records), count, topic)
		records = append(records, fetches.Records()...)
	}
	return records
}

// EndOffsets returns the next offset of each partition of a topic.
func (b *Broker) EndOffsets(topic string) map[int32]int64 {
	b.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	listed, err := b.Admin.ListEndOffsets(ctx, topic)
	require.NoError(b.t, errors.Join(err, listed.Error()), "end offsets of %s", topic)
	ends := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends
}

// Count returns how many offsets a topic has used: the number of records
// written to it, plus any transaction markers.
func (b *Broker) Count(topic string) int64 {
	b.t.Helper()
	var count int64
	for _, end := range b.EndOffsets(topic) {
		count += end
	}
	return count
}

// Committed returns a group's offset for each partition that has one.
func (b *Broker) Committed(group, topic string) map[int32]int64 {
	b.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	fetched, err := b.Admin.FetchOffsets(ctx, group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		require.NoError(b.t, errors.Join(err, fetched.Error()), "offsets of group %s", group)
	}
	offsets := map[int32]int64{}
	for partition, o := range fetched[topic] {
		if o.At >= 0 {
			offsets[partition] = o.At
		}
	}
	return offsets
}

// Lag returns how far a group's commits are behind the end of a topic. A
// partition with no commit counts from offset zero.
func (b *Broker) Lag(group, topic string) int64 {
	b.t.Helper()
	committed := b.Committed(group, topic)
	lag := b.Count(topic)
	for _, offset := range committed {
		lag -= offset
	}
	return lag
}

// WaitCaughtUp waits until a group has committed the whole of a topic.
func (b *Broker) WaitCaughtUp(group, topic string) {
	b.t.Helper()
	Eventually(b.t, "group "+group+" to commit all of "+topic, func() bool { return b.Lag(group, topic) == 0 })
}
