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
	// A lane sends the records of its keys a window at a time, and waits for each.
	// While one lane waits, the others keep the broker busy.
	lanes = 3
	// A window is what is buffered before any of it is sent. Nothing is sent while
	// the first ones fill, so they start small.
	windowBytes, windowRecords, firstWindowRecords = 8 << 20, 8 << 10, 1 << 10
)

// ErrNotSent is the result of a record that was held back because another had failed.
var ErrNotSent = errors.New("not sent, because another message failed")

type window struct {
	records []kgo.Record
	places  []int // of the records, among those of the call
	bytes   int
}

// spareWindows saves a large call most of its allocations.
var spareWindows = sync.Pool{New: func() any { return new(window) }}

func (w *window) release() {
	clear(w.records)
	*w = window{records: w.records[:0], places: w.places[:0]}
	spareWindows.Put(w)
}

// PublishAll sends count records, and returns the result of each. It asks for them
// in order. It stops soon after a failure, and never sends a record after one of
// its key has failed. Calls take turns, a window at a time.
func (c *Client) PublishAll(ctx context.Context, count int, record func(i int) contract.Record) []error {
	results := make([]error, count)
	setAll(results, ErrNotSent)
	var failed atomic.Bool
	var sending sync.WaitGroup
	var queues [lanes]chan *window
	for lane := range queues {
		queues[lane] = make(chan *window, 1)
		sending.Go(func() {
			for w := range queues[lane] {
				if failed.Load() {
					continue
				}
				errs := make([]error, len(w.records))
				if !c.sendWindow(ctx, w.records, errs) {
					failed.Store(true)
				}
				for i, place := range w.places {
					results[place] = errs[i]
				}
				w.release()
			}
		})
	}
	fillWindows(count, record, queues, &failed)
	sending.Wait()
	return results
}

func fillWindows(count int, record func(int) contract.Record, queues [lanes]chan *window, failed *atomic.Bool) {
	var filling [lanes]*window
	var sent [lanes]int
	seed := maphash.MakeSeed()
	for i := 0; i < count && !failed.Load(); i++ {
		r, lane := record(i), 0
		switch {
		case count <= lanes*firstWindowRecords:
		case r.Key == nil && r.Partition == ByKey:
			lane = i % lanes
		default:
			lane = int(maphash.Bytes(seed, r.Key) % lanes)
		}
		if filling[lane] == nil {
			w, room := spareWindows.Get().(*window), min(count-i, windowRecords)
			w.records, w.places, filling[lane] = slices.Grow(w.records, room), slices.Grow(w.places, room), w
		}
		w := filling[lane]
		w.records, w.places, w.bytes = append(w.records, toKafka(r)), append(w.places, i), w.bytes+r.Size()
		if len(w.records) == min(max(sent[lane], firstWindowRecords), windowRecords) || w.bytes >= windowBytes {
			sent[lane], filling[lane] = sent[lane]+len(w.records), nil
			queues[lane] <- w
		}
	}
	for lane, w := range filling {
		if w != nil {
			queues[lane] <- w
		}
		close(queues[lane])
	}
}
