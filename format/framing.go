package format

import (
	"encoding/binary"
	"errors"
)

// The headers in which Confluent's serializers can send the schema's id, in place of a prefix.
const (
	HeaderKeySchemaID   = "__key_schema_id"
	HeaderValueSchemaID = "__value_schema_id"
)

// ErrNoRegistry is the error for data that [IsFramed], where no registry is set.
var ErrNoRegistry = errors.New("it was written with a schema from a registry: set WAYBILL_SCHEMA_REGISTRY_URL")

// ErrNoSubject is in an [Encoder]'s error for a subject without a schema. It is followed by the subject.
var ErrNoSubject = errors.New("the schema registry has no subject")

// IsFramed reports whether the data names a schema in a Confluent-compatible registry: in
// a header, or by a prefix of a zero byte and a positive id of four bytes.
func IsFramed(data Data) bool {
	b := data.Bytes
	if len(b) >= 5 && b[0] == 0 && int32(binary.BigEndian.Uint32(b[1:])) > 0 {
		return true
	}
	header := HeaderValueSchemaID
	if data.IsKey {
		header = HeaderKeySchemaID
	}
	return b != nil && len(data.Headers.Get(header)) > 0
}
