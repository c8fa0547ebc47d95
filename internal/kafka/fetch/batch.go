package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/contract"
)

const (
	codecBits        = 0b0111
	logAppendTimeBit = 0b1000
	controlBit       = 0b100000
	// maxHeadBytes is the most that a record's attributes, timestamp and offset take.
	maxHeadBytes = 1 + binary.MaxVarintLen64 + binary.MaxVarintLen32
)

// MaxRecordBytes is the size from which a compressed record is read without its value. It is about
// the most that a broker takes uncompressed by default. Compressed, 2 GiB can fit into any topic.
const MaxRecordBytes = 96 << 20

// maxFieldBytes is the most that is kept of such a record's key, and of its headers.
const maxFieldBytes = 1 << 20

var errMalformed = errors.New("a record is malformed")

// batchReader reads the records of a compressed batch, in order.
type batchReader struct {
	batch  kmsg.RecordBatch
	stream *stream
	// left counts the records that have not been read.
	left int32
}

// open must be followed by close, even if it fails.
func (r *batchReader) open(batch []byte) (err error) {
	if err := r.batch.ReadFrom(batch); err != nil {
		return err
	}
	r.left = r.batch.NumRecords
	r.stream, err = openStream(r.batch.Records, kgo.CompressionCodecType(r.batch.Attributes&codecBits))
	return err
}

func (r *batchReader) isOpen() bool { return r.stream != nil }

func (r *batchReader) close() {
	if r.isOpen() {
		r.stream.close()
	}
	*r = batchReader{}
}

// read fills in the next record whose offset is at least from, and reports whether there
// was one. The records that it passes over take no memory.
func (r *batchReader) read(from int64, record *Record) (found bool, err error) {
	for ; r.left > 0 && !found; r.left-- {
		size, err := r.readHead(record)
		if err != nil {
			return false, err
		}
		found = record.Offset >= from
		switch {
		case !found:
			_, err = r.stream.Discard(size)
		case size > MaxRecordBytes:
			err = r.readWithoutValue(size, record)
		default:
			err = r.readBody(size, record)
		}
		if err != nil {
			return false, fmt.Errorf("offset %d: %w", record.Offset, err)
		}
	}
	return found, nil
}

// readHead fills in the offset and the timestamp, and returns the size of the rest.
func (r *batchReader) readHead(record *Record) (bodySize int, err error) {
	size, err := binary.ReadVarint(r.stream)
	if err != nil {
		return 0, err
	}
	if size < 0 || size != int64(int32(size)) {
		return 0, errMalformed
	}
	head, err := r.stream.Peek(min(int(size), maxHeadBytes))
	if err != nil {
		return 0, err
	}
	fields := kbin.Reader{Src: head}
	fields.Int8() // the attributes, which are unused
	millis := r.batch.FirstTimestamp + fields.Varlong()
	if r.batch.Attributes&logAppendTimeBit != 0 {
		millis = r.batch.MaxTimestamp
	}
	record.Timestamp = time.UnixMilli(millis)
	record.Offset = r.batch.FirstOffset + int64(fields.Varint())
	if !fields.Ok() {
		return 0, errMalformed
	}
	used, err := r.stream.Discard(len(head) - len(fields.Src))
	return int(size) - used, err
}

// readBody fills in the key, the value and the headers, which share one allocation.
func (r *batchReader) readBody(size int, record *Record) error {
	body := make([]byte, size)
	if _, err := io.ReadFull(r.stream, body); err != nil {
		return err
	}
	fields := kbin.Reader{Src: body}
	record.Key = fields.VarintBytes()
	record.Value = fields.VarintBytes()
	return readHeaders(&fields, record)
}

// readWithoutValue is readBody for a record that is too large for memory.
func (r *batchReader) readWithoutValue(size int, record *Record) error {
	record.UnreadBytes = size
	keySize, used, err := r.readLength()
	if err != nil {
		return err
	}
	size -= used + max(keySize, 0)
	record.Key, err = r.readIfSmall(keySize)
	if err != nil {
		return err
	}
	valueSize, used, err := r.readLength()
	if err != nil {
		return err
	}
	size -= used + max(valueSize, 0)
	if _, err := r.stream.Discard(max(valueSize, 0)); err != nil {
		return err
	}
	headers, err := r.readIfSmall(size)
	if headers == nil {
		return err
	}
	return readHeaders(&kbin.Reader{Src: headers}, record)
}

// readLength also returns how many bytes the length itself took. A null field has a length of -1.
func (r *batchReader) readLength() (length, used int, err error) {
	number, err := binary.ReadVarint(r.stream)
	return int(number), kbin.VarlongLen(number), err
}

// readIfSmall returns nil for a null field, and for one that it passes over.
func (r *batchReader) readIfSmall(size int) (field []byte, err error) {
	if size < 0 || size > maxFieldBytes {
		_, err = r.stream.Discard(max(size, 0))
		return nil, err
	}
	field = make([]byte, size)
	_, err = io.ReadFull(r.stream, field)
	return field, err
}

func readHeaders(fields *kbin.Reader, record *Record) error {
	record.Headers = make(contract.Headers, max(0, fields.VarintArrayLen()))
	for i := range record.Headers {
		record.Headers[i] = contract.Header{Key: fields.VarintString(), Value: fields.VarintBytes()}
	}
	if !fields.Ok() {
		return errMalformed
	}
	return nil
}
