package contract

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Position is a record's place in Kafka.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// String gives the form that BAD-6 uses: topic/partition@offset.
func (p Position) String() string {
	return fmt.Sprintf("%s/%d@%d", p.Topic, p.Partition, p.Offset)
}

// Record is a Kafka record. A nil Key or Value is null, which is distinct from
// empty.
type Record struct {
	Position
	// TopicID tells a topic from an earlier one of the same name. Brokers older
	// than Kafka 2.8 have none.
	TopicID   uuid.UUID
	Timestamp time.Time
	Key       []byte
	Value     []byte
	Headers   Headers
}

// Size is the number of bytes in the record's key, value and headers.
func (r *Record) Size() int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// Clone returns a copy that shares no memory with r. Null stays distinct from empty.
func (r *Record) Clone() Record {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Value)
	}
	buffer := make([]byte, 0, size)
	keep := func(b []byte) []byte {
		if b == nil {
			return nil
		}
		buffer = append(buffer, b...)
		return slices.Clip(buffer[len(buffer)-len(b):])
	}
	clone := Record{r.Position, r.TopicID, r.Timestamp, keep(r.Key), keep(r.Value), make(Headers, len(r.Headers))}
	for i, h := range r.Headers {
		clone.Headers[i] = Header{h.Key, keep(h.Value)}
	}
	return clone
}

// PositionID is the id of a record whose own id cannot be stored (BAD-3).
func PositionID(integration string, p Position) string {
	return nameID("kafka-record", integration, p.Topic,
		strconv.Itoa(int(p.Partition)), strconv.FormatInt(p.Offset, 10))
}

// ScopedID is the id under which an integration journals a message whose own
// id another integration journalled first.
func ScopedID(integration, messageID string) string {
	return nameID("scoped-message", integration, messageID)
}

// PublishedID is the id of what an integration publishes in a step of a message.
func PublishedID(integration, messageID, stepID string) string {
	return nameID("published-message", integration, strconv.Itoa(len(messageID)), messageID, stepID)
}

// CopyID is the id of a consumer's own copy of an event that is published by type.
func CopyID(consumer, eventID string) string {
	return nameID("message-copy", consumer, eventID)
}

// DerivedID is the id of a record that brings none. It is the same on every
// read, so a restart repeats no step, and differs once the topic is recreated.
func DerivedID(integration string, r *Record) string {
	return nameID("derived-message", integration, r.Topic, r.TopicID.String(),
		strconv.Itoa(int(r.Partition)), strconv.FormatInt(r.Offset, 10),
		strconv.FormatInt(r.Timestamp.UnixMilli(), 10))
}

func nameID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	id := uuid.UUID(sum[:16])
	id[6] = id[6]&0x0f | 0x50
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}

// LacksID reports whether the record has no header with a message id.
func (r *Record) LacksID() bool { return len(bytes.TrimSpace(r.Headers.Get(HeaderMessageID))) == 0 }

// SetID gives the record that message id. It leaves copies of the record as they are.
func (r *Record) SetID(id string) {
	r.Headers = r.Headers.Without(HeaderMessageID).With(HeaderMessageID, id)
}
