package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
)

// PublishEach sends count records side by side, and returns the result of each.
// Concurrent calls share batches. The end of ctx ends only the wait: given to the
// records, it would fail every other caller's records in the same batch.
func (c *Client) PublishEach(ctx context.Context, count int, record func(i int) contract.Record) []error {
	results := make([]error, count)
	if ctx.Err() != nil {
		setAll(results, unacknowledged(ctx))
		return results
	}
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), PublishTimeout)
	answers := make([]chan error, count)
	for i := range answers {
		r := record(i)
		r.Value = bytes.Clone(r.Value) // the caller has it back as soon as ctx ends
		answers[i] = c.publishAsync(sending, toKafka(r))
	}
	for i, answer := range answers {
		select {
		case results[i] = <-answer:
			continue
		case <-ctx.Done():
			results[i] = unacknowledged(ctx)
		case <-sending.Done():
			results[i] = unacknowledged(sending)
		}
		if len(answer) > 0 {
			results[i] = <-answer
		}
	}
	if ctx.Err() == nil {
		cancel()
	} else {
		context.AfterFunc(sending, cancel)
	}
	return results
}

// publishAsync is [Client.publish] without the wait. It needs a goroutine only for a
// record that the client does not take at once.
func (c *Client) publishAsync(ctx context.Context, r kgo.Record) chan error {
	answer := make(chan error, 1)
	partition := r.Partition
	c.batched.TryProduce(ctx, &r, func(r *kgo.Record, err error) {
		switch err = mapTooLarge(err); {
		case err == nil:
			c.published(r.Topic)
			answer <- nil
		case errors.Is(err, ErrTooLarge), errors.Is(err, kgo.ErrMaxBuffered):
			go func() { answer <- c.publish(ctx, freshCopy(r, partition)) }()
		default:
			answer <- fmt.Errorf("publish to %s: %w", r.Topic, err)
		}
	})
	return answer
}

// freshCopy returns a record that the client has had, without what it filled in.
func freshCopy(r *kgo.Record, partition int32) kgo.Record {
	return kgo.Record{Topic: r.Topic, Partition: partition, Key: r.Key, Value: r.Value, Headers: r.Headers}
}

func unacknowledged(ctx context.Context) error {
	return fmt.Errorf("no acknowledgement from the broker: %w", ctx.Err())
}
