package offsets

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"io"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/klauspost/compress/flate"
)

// A commit's metadata is a prefix, then base64 of deflated varints: the
// committed offset, and the gap before and the length of each finished range. The
// stamp's two varints and the topic's id follow the deflated part, where older releases ignore them.
const (
	metadataPrefix  = "waybill1:"
	maxInflatedSize = 4 << 20
)

// MetadataLimit is Kafka's default for offset.metadata.max.bytes.
const MetadataLimit = 4096

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.HuffmanOnly) // the level is valid
	return w
}}

// Metadata encodes c in at most limit bytes, and returns the checkpoint that
// fitted. The highest ranges are dropped first: a record is then never passed
// over while an earlier one of its key is repeated.
func (c Checkpoint) Metadata(limit int) (string, Checkpoint) {
	for {
		if text := c.encode(); len(text) <= limit {
			return text, c
		}
		if len(c.Beyond) == 0 {
			return "", c
		}
		c.Beyond = c.Beyond[:len(c.Beyond)*3/4]
	}
}

func (c Checkpoint) encode() string {
	raw, at := binary.AppendVarint(nil, c.Offset), c.Offset
	for _, r := range c.Beyond {
		raw = binary.AppendVarint(binary.AppendVarint(raw, r.First-at), r.End-r.First)
		at = r.End
	}
	var packed bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(raw) // a bytes.Buffer does not fail
	_ = w.Close()
	data := packed.Bytes()
	if c.Stamp != (Stamp{}) || c.TopicID != uuid.Nil {
		data = binary.AppendVarint(binary.AppendVarint(data, c.Stamp.Epoch), c.Stamp.Serial)
	}
	if c.TopicID != uuid.Nil {
		data = append(data, c.TopicID[:]...)
	}
	return metadataPrefix + base64.RawStdEncoding.EncodeToString(data)
}

// ParseMetadata reads the checkpoint of a commit. It reports false when Waybill
// did not make that commit: an operator reset the offset, or another adapter
// owned the partition. Nothing beyond the offset counts as finished then.
func ParseMetadata(offset int64, metadata string) (Checkpoint, bool) {
	c := Checkpoint{Offset: offset}
	text, ours := strings.CutPrefix(metadata, metadataPrefix)
	if !ours {
		return c, false
	}
	data, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil {
		return c, false
	}
	packed := bytes.NewReader(data) // as an io.ByteReader, it is read no further than the deflated part
	raw, err := io.ReadAll(io.LimitReader(flate.NewReader(packed), maxInflatedSize))
	numbers := bytes.NewReader(raw)
	if at, readErr := binary.ReadVarint(numbers); err != nil || readErr != nil || at != offset {
		return c, false
	}
	for at := offset; numbers.Len() > 0; {
		gap, _ := binary.ReadVarint(numbers)
		length, err := binary.ReadVarint(numbers)
		r := Range{at + gap, at + gap + length}
		if err != nil || r.First < at || r.End <= r.First {
			return Checkpoint{Offset: offset}, false
		}
		c.Beyond, at = c.Beyond.extend(r), r.End
	}
	c.Stamp.Epoch, _ = binary.ReadVarint(packed) // without a stamp, both stay 0
	c.Stamp.Serial, _ = binary.ReadVarint(packed)
	_, _ = packed.Read(c.TopicID[:]) // without an id, it stays zero
	return c, true
}
