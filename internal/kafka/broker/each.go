package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
)

// PublishEach sends count records concurrently, and returns the result of each. Concurrent calls share
// batches. If ctx ends, PublishEach returns but the records may still be sent. They are not produced
// with ctx, because cancelling one record would fail other callers' records in the same batch.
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
		r.Value = bytes.Clone(r.Value) // the caller may reuse its buffer while we are still sending
		answers[i] = c.publishAsync(sending, toKafka(r))
	}
	for i, answer := range answers {
		select {
		case results[i] = <-answer:
			continue
		case <-ctx.Done():
			results[i] = c.withLoginFailure(unacknowledged(ctx))
		case <-sending.Done():
			results[i] = c.withLoginFailure(unacknowledged(sending))
		}
		// Prefer a result that arrived at the same moment as the cancellation.
		if len(answer) > 0 {
			results[i] = <-answer
		}
	}
	// If the caller gave up, leave the records in flight until the timeout.
	if ctx.Err() == nil {
		cancel()
	} else {
		context.AfterFunc(sending, cancel)
	}
	return results
}

// publishAsync is [Client.publish] with the result on a channel. It starts a goroutine only for a
// record that is oversized or finds the client's buffer full.
func (c *Client) publishAsync(ctx context.Context, r kgo.Record) chan error {
	answer := make(chan error, 1)
	partition := r.Partition
	c.batched.TryProduce(ctx, &r, func(r *kgo.Record, err error) {
		err = explain(err)
		if errors.Is(err, ErrTooLarge) || errors.Is(err, kgo.ErrMaxBuffered) {
			// This callback must not block: the client runs them one at a time.
			go func() { answer <- c.publish(ctx, freshCopy(r, partition)) }()
			return
		}
		answer <- c.result(r.Topic, err)
	})
	return answer
}

// freshCopy returns a record that can be produced again: it lacks the fields that franz-go set on the
// first try, and has the partition that the caller asked for.
func freshCopy(r *kgo.Record, partition int32) kgo.Record {
	return kgo.Record{Topic: r.Topic, Partition: partition, Key: r.Key, Value: r.Value, Headers: r.Headers}
}

func unacknowledged(ctx context.Context) error {
	return fmt.Errorf("no acknowledgement from the broker: %w", ctx.Err())
}
