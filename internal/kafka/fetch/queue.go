package fetch

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
)

// Record is a fetched record. It shares no memory with its fetch, and has no TopicID.
type Record struct {
	contract.Record
	// Control marks the end of a transaction, which has an offset and is no message.
	Control bool
	// UnreadBytes is the size of a record that is over MaxRecordBytes, and so lacks its value. Otherwise it is 0.
	UnreadBytes int
}

// Queue has what one fetch gave for one partition, until it is read. It is not safe for concurrent use.
type Queue struct {
	entries []entry
	bytes   int64
	// from is the lowest offset that is still wanted.
	from int64
	// reader is open while the first entry is a batch that is being read.
	reader batchReader
}

// entry is a record, or else a compressed batch as a value at the batch's last offset.
type entry struct {
	Record
	compressed bool
}

func (e *entry) bytes() int64 { return int64(unsafe.Sizeof(*e)) + int64(e.Size()) }

// NewQueue takes records that were fetched with the [Decompressor].
func NewQueue(fetched kgo.FetchPartition) *Queue {
	q := &Queue{entries: make([]entry, len(fetched.Records))}
	for i, r := range fetched.Records {
		e := &q.entries[i]
		batch := batchOf(r)
		e.compressed = batch != nil
		if e.compressed {
			e.Position, e.Value = contract.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}, batch
		} else {
			e.Record = Record{Record: Copy(r), Control: r.Attrs.IsControl()}
		}
		q.bytes += e.bytes()
	}
	if q.Empty() {
		return q
	}
	q.from = q.entries[0].Offset
	if first := &q.entries[0]; first.compressed {
		// Deleting records can leave the log's start inside a batch.
		q.from = max(int64(binary.BigEndian.Uint64(first.Value)), min(fetched.LogStartOffset, first.Offset))
	}
	return q
}

// usualHeaders is a constant capacity, which lets Copy's temporary header slice stay on the stack.
const usualHeaders = 16

// Copy copies a record into an allocation of its own. Keeping the original for long would keep
// its whole fetch response in memory.
func Copy(r *kgo.Record) contract.Record {
	record := contract.Record{
		Position:  contract.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset},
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

// Empty reports whether all has been read.
func (q *Queue) Empty() bool { return len(q.entries) == 0 }

// Len counts what has not been read, with a compressed batch as one.
func (q *Queue) Len() int { return len(q.entries) }

// Bytes is the memory that the queue holds.
func (q *Queue) Bytes() int64 { return q.bytes }

// From is the offset at which reading goes on. Compaction may have removed that record.
func (q *Queue) From() int64 { return q.from }

// StartAt is for a fetch that asked for that offset. Kafka sends a compressed batch whole, so the
// queue may begin earlier. If it begins with any other batch, StartAt does nothing.
func (q *Queue) StartAt(offset int64) {
	if !q.Empty() && offset <= q.entries[0].Offset && q.entries[0].compressed {
		q.SkipTo(offset)
	}
}

// SkipTo passes over the records before that offset.
func (q *Queue) SkipTo(offset int64) { q.from = max(q.from, offset) }

// Next returns the next record, or reports false once the queue is empty. After an error the
// queue is where it was, so nothing behind a batch that cannot be read is returned.
func (q *Queue) Next() (record Record, found bool, err error) {
	for !q.Empty() && !found {
		e := &q.entries[0]
		switch {
		case e.Offset < q.from:
		case e.compressed:
			record = Record{Record: contract.Record{Position: e.Position}}
			found, err = q.read(e.Value, &record)
		default:
			record, found = e.Record, true
		}
		if err != nil {
			q.Release()
			return Record{}, false, fmt.Errorf("the compressed batch that ends at %s cannot be read: %w", e.Position, err)
		}
		if q.reader.left == 0 || !found {
			q.Release()
			q.bytes -= e.bytes()
			*e = entry{}
			q.entries = q.entries[1:]
		}
	}
	if found {
		q.from = record.Offset + 1
	}
	return record, found, nil
}

func (q *Queue) read(batch []byte, record *Record) (found bool, err error) {
	if !q.reader.isOpen() {
		if err := q.reader.open(batch); err != nil {
			return false, err
		}
	}
	return q.reader.read(q.from, record)
}

// Release frees the codec's memory, for a queue that will not be read for a while. If it is read
// again, the batch is decompressed from its start.
func (q *Queue) Release() { q.reader.close() }
