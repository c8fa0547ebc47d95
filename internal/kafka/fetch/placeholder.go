package fetch

import (
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// These are positions in a record batch, from https://kafka.apache.org/documentation/#recordbatch.
const (
	lengthAt          = 8
	lengthEnd         = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	recordsAt         = 61
)

// lengthBytes is the size of a length that is written before or beside its data.
const lengthBytes = 4

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	atOnce     = kgo.DefaultDecompressor()
)

// Decompressor is for [kgo.WithDecompressor] and [kgo.ProcessFetchPartition], and for no
// other caller. The records that it leads to must be read through a [Queue].
type Decompressor struct{}

// Decompress returns the encoding of a batch's placeholder. That has the batch's last
// offset, so the client goes on behind the batch even if compaction has removed its end.
//
// The placeholder ends with a header whose value is the batch's length, and the batch follows
// in the slice's spare capacity. If it were in the slice, the client would allocate a
// kgo.Record for every record of the batch.
func (Decompressor) Decompress(records []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	batch, found := enclosingBatch(records)
	// A message set, the format before Kafka 0.11, has no such header. The client itself reads control records.
	if !found || binary.BigEndian.Uint16(batch[attributesAt:])&controlBit != 0 {
		return atOnce.Decompress(records, codec)
	}
	const attributes, timestampDelta, null, headers, room = 0, 0, -1, 1, 48
	fields := append(make([]byte, 0, room), attributes, timestampDelta)
	fields = kbin.AppendVarint(fields, int32(binary.BigEndian.Uint32(batch[lastOffsetDeltaAt:])))
	fields = kbin.AppendVarint(fields, null) // the key
	fields = kbin.AppendVarint(fields, null) // the value
	fields = kbin.AppendVarint(fields, headers)
	fields = kbin.AppendVarintString(fields, placeholderHeader)
	fields = kbin.AppendVarint(fields, lengthBytes)
	fields = binary.BigEndian.AppendUint32(fields, uint32(len(batch)))
	placeholder := kbin.AppendVarintBytes(make([]byte, 0, room+len(batch)), fields)
	return append(placeholder, batch...)[:len(placeholder)], nil
}

// placeholderHeader is random, so that no producer's record passes for a placeholder.
var placeholderHeader = rand.Text()[:16]

// batchOf returns the batch that a placeholder stands for, or nil for any other record.
func batchOf(r *kgo.Record) []byte {
	if r.Attrs.CompressionType() == 0 || len(r.Headers) != 1 || r.Headers[0].Key != placeholderHeader {
		return nil
	}
	length := r.Headers[0].Value
	return unsafe.Slice(&length[0], lengthBytes+binary.BigEndian.Uint32(length))[lengthBytes:]
}

// enclosingBatch returns the whole batch whose compressed records these are.
//
// franz-go passes a decompressor only the records. They are a slice of the fetch response,
// in which the batch's header comes just before them. A message set's header is shorter, but
// with the response's own fields there are more than recordsAt bytes before it too. The CRC
// covers header and records together, so nothing else passes for a batch.
func enclosingBatch(records []byte) (batch []byte, found bool) {
	if len(records) == 0 {
		return nil, false
	}
	batch = unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(&records[0]), -recordsAt)), recordsAt+len(records))
	return batch, batch[magicAt] == 2 &&
		int(binary.BigEndian.Uint32(batch[lengthAt:])) == len(batch)-lengthEnd &&
		binary.BigEndian.Uint32(batch[crcAt:]) == crc32.Checksum(batch[attributesAt:], castagnoli)
}
