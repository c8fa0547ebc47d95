package broker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A request has one batch of each partition, so small batches make a window
	// several requests, and the client and the broker work at the same time.
	bulkBatchBytes = 256 << 10
	// bulkRecordBytes leaves room in a batch for Kafka's own framing.
	bulkRecordBytes, headerOverhead = bulkBatchBytes - 1<<10, 10
)

var errStalled = fmt.Errorf("no acknowledgement from the broker for %s", PublishTimeout)

// bulkClient is a producer for PublishAll, which must never send a record after an earlier one of its
// key has failed. When a batch fails, franz-go fails everything buffered for that partition, but would
// still send a record produced a moment later. So this client sends only when it is flushed, and is
// given no records during a flush.
type bulkClient struct {
	client *kgo.Client // nil until it is needed
	// known has the topics whose partitions the client has loaded. Records of any other topic are
	// assigned to partitions during the flush, which is the race described above, so the first record
	// of such a topic ends a flush.
	known map[string]bool
}

func (b *bulkClient) close() {
	if b.client != nil {
		b.client.Close()
		b.client = nil
	}
}

// sendWindow sends records in order on a pooled client, and stops at the first flush that has a
// failure. It fills in results, and reports whether every record was acknowledged.
func (c *Client) sendWindow(ctx context.Context, records []kgo.Record, results []error) bool {
	var b *bulkClient
	select {
	case b = <-c.idleBulk:
		defer func() { c.idleBulk <- b }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		setAll(results, unacknowledged(ctx))
		return false
	}
	for len(records) > 0 {
		n := b.flushable(records)
		if n == 0 { // too large for a bulk batch, so retryOversized sends it alone
			n = 1
			results[0] = ErrTooLarge
		} else {
			c.flush(ctx, b, records[:n], results[:n])
		}
		if !c.retryOversized(ctx, records[:n], results[:n]) {
			setAll(results[n:], ErrNotSent)
			return false
		}
		records, results = records[n:], results[n:]
	}
	return true
}

// flushable returns how many leading records can share one flush: those before an oversized record, or
// up to and including the first one of a topic that is not known yet.
func (b *bulkClient) flushable(records []kgo.Record) int {
	for i := range records {
		r := &records[i]
		size := len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += len(h.Key) + len(h.Value) + headerOverhead
		}
		if size > bulkRecordBytes {
			return i
		}
		if b.client == nil || !b.known[r.Topic] {
			return i + 1
		}
	}
	return len(records)
}

// flush sends the records, and gives up when acknowledgements stop coming.
func (c *Client) flush(ctx context.Context, b *bulkClient, records []kgo.Record, results []error) {
	if b.client == nil {
		var err error
		b.client, err = c.open(kgo.ManualFlushing(), kgo.ProducerBatchMaxBytes(bulkBatchBytes), kgo.MaxBufferedRecords(2*windowRecords))
		if err != nil {
			setAll(results, err)
			return
		}
		b.known = map[string]bool{}
	}
	var answered atomic.Int64
	failures := map[*kgo.Record]error{}
	done := make(chan struct{})
	promise := func(r *kgo.Record, err error) { // promises run one at a time
		if err != nil {
			failures[r] = err
		}
		if answered.Add(1) == int64(len(records)) {
			close(done)
		}
	}
	for i := range records {
		b.client.Produce(context.Background(), &records[i], promise)
	}
	gaveUp := b.await(ctx, &answered)
	if gaveUp != nil {
		b.close() // fails what is still buffered, which a later flush would otherwise send
	}
	<-done
	for i := range records {
		switch err := failures[&records[i]]; {
		case err == nil:
			c.published(records[i].Topic)
		case gaveUp != nil && errors.Is(err, kgo.ErrClientClosed):
			results[i] = gaveUp
		default:
			results[i] = explain(err)
		}
	}
	b.known[records[len(records)-1].Topic] = len(failures) == 0
}

// await flushes the client. It keeps waiting while acknowledgements arrive, and gives up after a whole
// [PublishTimeout] without one.
func (b *bulkClient) await(ctx context.Context, answered *atomic.Int64) error {
	for {
		before := answered.Load()
		flushCtx, cancel := context.WithTimeout(ctx, PublishTimeout)
		err := b.client.Flush(flushCtx)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return unacknowledged(ctx)
		case answered.Load() == before:
			return errStalled
		}
	}
}

// retryOversized sends again, alone and in order, each record that failed with [ErrTooLarge], since
// only its batch may have been too large. After any other failure it sends no more. It reports whether
// every record is acknowledged in the end.
func (c *Client) retryOversized(ctx context.Context, records []kgo.Record, results []error) bool {
	ok := true
	for i, err := range results {
		switch {
		case err == nil:
			continue
		case errors.Is(err, ErrTooLarge) && !ok:
			results[i] = ErrNotSent
		case errors.Is(err, ErrTooLarge):
			results[i] = c.publish(ctx, freshCopy(&records[i], records[i].Partition))
		default:
			results[i] = fmt.Errorf("publish to %s: %w", records[i].Topic, c.withLoginFailure(err))
		}
		ok = ok && results[i] == nil
	}
	return ok
}

func setAll(results []error, err error) {
	for i := range results {
		results[i] = err
	}
}
