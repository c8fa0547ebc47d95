package broker

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
)

const (
	// PublishAll splits its records into shards by key. Each shard sends one window of records at a
	// time and waits for it, which keeps a key in order. While one shard waits, the others keep the
	// broker busy.
	shards = 3
	// A window is the records that are buffered and then flushed together. The broker is idle while
	// the first windows fill, so windows start at firstWindowRecords and grow to the limits.
	windowBytes, windowRecords, firstWindowRecords = 8 << 20, 8 << 10, 1 << 10
)

// ErrNotSent is the result of a record that was held back because another had failed.
var ErrNotSent = errors.New("not sent, because another message failed")

type window struct {
	records []kgo.Record
	indexes []int // of each record in the call's results
	bytes   int
}

// windowPool saves a large call most of its allocations.
var windowPool = sync.Pool{New: func() any { return new(window) }}

func (w *window) release() {
	clear(w.records)
	*w = window{records: w.records[:0], indexes: w.indexes[:0]}
	windowPool.Put(w)
}

// PublishAll sends count records, and returns the result of each. It calls record with rising indexes.
// It stops soon after a failure, and never sends a record after one of its key has failed. Concurrent
// calls share the bulk clients, a window at a time.
func (c *Client) PublishAll(ctx context.Context, count int, record func(i int) contract.Record) []error {
	results := make([]error, count)
	setAll(results, ErrNotSent)
	var failed atomic.Bool
	var sending sync.WaitGroup
	var queues [shards]chan *window
	for shard := range queues {
		queues[shard] = make(chan *window, 1)
		sending.Go(func() {
			for w := range queues[shard] {
				if failed.Load() {
					continue
				}
				errs := make([]error, len(w.records))
				if !c.sendWindow(ctx, w.records, errs) {
					failed.Store(true)
				}
				for i, index := range w.indexes {
					results[index] = errs[i]
				}
				w.release()
			}
		})
	}
	fillWindows(count, record, queues, &failed)
	sending.Wait()
	return results
}

// fillWindows assigns each record to a shard, queues the windows as they fill, and closes the queues.
// A small call uses one shard, because it has too little to overlap.
func fillWindows(count int, record func(int) contract.Record, queues [shards]chan *window, failed *atomic.Bool) {
	var filling [shards]*window
	var sent [shards]int
	seed := maphash.MakeSeed()
	for i := 0; i < count && !failed.Load(); i++ {
		r := record(i)
		shard := 0
		switch {
		case count <= shards*firstWindowRecords:
		case r.Key == nil && r.Partition == ByKey:
			shard = i % shards
		default:
			shard = int(maphash.Bytes(seed, r.Key) % shards)
		}
		if filling[shard] == nil {
			w := windowPool.Get().(*window)
			room := min(count-i, windowRecords)
			w.records = slices.Grow(w.records, room)
			w.indexes = slices.Grow(w.indexes, room)
			filling[shard] = w
		}
		w := filling[shard]
		w.records = append(w.records, toKafka(r))
		w.indexes = append(w.indexes, i)
		w.bytes += r.Size()
		if len(w.records) == min(max(sent[shard], firstWindowRecords), windowRecords) || w.bytes >= windowBytes {
			sent[shard] += len(w.records)
			filling[shard] = nil
			queues[shard] <- w
		}
	}
	for shard, w := range filling {
		if w != nil {
			queues[shard] <- w
		}
		close(queues[shard])
	}
}
