// Package broker is Waybill's side of Kafka apart from group consumption:
// publishing with every in-sync replica's acknowledgement, reading a record
// again by its position, and describing a topic.
package broker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
)

// ByKey in a record's Partition chooses the partition from the hash of the key. By default that is
// murmur2, as in the Java client (KAF-5).
const ByKey = -1

const (
	// PublishTimeout bounds one Publish.
	PublishTimeout = 15 * time.Second
	// MetadataMaxAge is how soon a client learns of partitions that were added to a topic.
	MetadataMaxAge = 5 * time.Second

	// Batches stay well below Kafka's default limit of 1 MiB.
	batchBytes = 512 << 10
	// largestRecord is what a broker takes in one request by default, less headroom.
	largestRecord = 96 << 20
)

// ErrTooLarge means that the topic does not take the record, even alone and
// compressed.
var ErrTooLarge = errors.New("the record is too large for the topic")

// Client is safe for concurrent use.
type Client struct {
	batched *kgo.Client
	// single sends oversized records, one at a time under singleLock. A "too large" error from the
	// batched client is not conclusive: franz-go measures a record before compressing it, and the
	// broker refuses a batch as a whole. Sent alone and compressed, the record is refused only for its
	// own size.
	single     *kgo.Client
	singleLock chan struct{}
	// idleBulk is the pool of PublishAll's clients, one for each shard.
	idleBulk chan *bulkClient
	// rereads has an element for each Reread that is under way.
	rereads    chan struct{}
	open       func(...kgo.Opt) (*kgo.Client, error)
	published  func(topic string)
	connection kafkaconn.Connection
}

// New makes a client. It does not connect. published,
// if not nil, is told of each acknowledged record.
func New(connection kafkaconn.Connection, published func(topic string)) (*Client, error) {
	open := func(opts ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(slices.Concat(connection.Options, []kgo.Opt{
			kgo.ProducerBatchCompression(connection.Compression.Codec(kgo.SnappyCompression())),
			kgo.RequiredAcks(kgo.AllISRAcks()),
			kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitioner(connection.Partitioner))),
			kgo.ProducerLinger(0),
			kgo.AllowIdempotentProduceCancellation(),
			kgo.MetadataMinAge(250 * time.Millisecond),
		}, opts)...)
	}
	batched, err := open(kgo.ProducerBatchMaxBytes(batchBytes), kgo.MetadataMaxAge(MetadataMaxAge))
	if err != nil {
		return nil, err
	}
	single, err := open(kgo.ProducerBatchMaxBytes(largestRecord), kgo.ProducerBatchCompression(connection.Compression.Codec(kgo.ZstdCompression())))
	if err != nil {
		batched.Close()
		return nil, err
	}
	if published == nil {
		published = func(string) {}
	}
	c := &Client{
		batched: batched, single: single, singleLock: make(chan struct{}, 1), idleBulk: make(chan *bulkClient, shards),
		rereads: make(chan struct{}, maxRereads), open: open, published: published, connection: connection,
	}
	for range shards {
		c.idleBulk <- &bulkClient{}
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	c.batched.Close()
	c.single.Close()
	var all [shards]*bulkClient
	for i := range all {
		all[i] = <-c.idleBulk
	}
	for _, b := range all {
		b.close()
		c.idleBulk <- b
	}
}

// partitioner honours a record's own partition, as long as the topic has it.
func partitioner(hash kafkaconn.Partitioner) func(topic string) func(*kgo.Record, int) int {
	return func(topic string) func(*kgo.Record, int) int {
		byKey := kgo.StickyKeyPartitioner(hash.Hasher()).ForTopic(topic)
		return func(r *kgo.Record, partitions int) int {
			switch {
			case r.Partition >= 0 && int(r.Partition) < partitions:
				return int(r.Partition)
			case r.Key == nil:
				return rand.N(partitions)
			}
			return byKey.Partition(r, partitions)
		}
	}
}

// Publish sends the record to its Topic and Partition, or [ByKey], and returns
// once the broker has acknowledged it. Concurrent calls share batches. After an
// error other than [ErrTooLarge] the record may have been written all the same.
func (c *Client) Publish(ctx context.Context, r contract.Record) error {
	return c.publish(ctx, toKafka(r))
}

func (c *Client) publish(ctx context.Context, r kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, PublishTimeout)
	defer cancel()
	err := produce(ctx, c.batched, r)
	if errors.Is(err, ErrTooLarge) {
		select {
		case c.singleLock <- struct{}{}:
			err = produce(ctx, c.single, r)
			<-c.singleLock
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return c.result(r.Topic, err)
}

// result gives a record's final result: it reports an acknowledged record to
// c.published, and adds the topic to an error.
func (c *Client) result(topic string, err error) error {
	if err != nil {
		return fmt.Errorf("publish to %s: %w", topic, c.withLoginFailure(err))
	}
	c.published(topic)
	return nil
}

// withLoginFailure adds the cause to a timeout, if that is a failed login.
func (c *Client) withLoginFailure(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, errStalled) {
		return err
	}
	if refusal := c.connection.LoginFailure(); refusal != nil {
		return fmt.Errorf("%w; the login failed: %w", err, refusal)
	}
	return err
}

// Refused reports whether a publish failed because the broker will not take that
// record, as opposed to being out of reach. Nothing was written then.
func Refused(err error) bool {
	answer, answered := errors.AsType[*kerr.Error](err)
	return answered && !answer.Retriable && !errors.Is(err, kerr.SaslAuthenticationFailed) ||
		errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, ErrTooLarge)
}

// toKafka converts a record without copying its headers, which is safe because contract.Header and
// kgo.RecordHeader have the same fields. The result shares r's memory.
func toKafka(r contract.Record) kgo.Record {
	headers := unsafe.Slice((*kgo.RecordHeader)(unsafe.SliceData(r.Headers)), len(r.Headers))
	return kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: headers}
}

func produce(ctx context.Context, client *kgo.Client, record kgo.Record) error {
	// The client notices an ended context only between its requests.
	done := make(chan error, 1)
	client.Produce(ctx, &record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case <-ctx.Done():
		return unacknowledged(ctx)
	case err := <-done:
		return explain(err)
	}
}

// explain turns both of Kafka's size errors into [ErrTooLarge], and adds the remedy to a refused codec.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return ErrTooLarge
	case errors.Is(err, kerr.UnsupportedCompressionType), errors.Is(err, kerr.UnsupportedForMessageFormat):
		return fmt.Errorf("%w If the broker takes no compressed records, set %s=none", err, kafkaconn.VarCompression)
	}
	return err
}
