package registry

import (
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/format"
)

// Confluent's framing is one of these bytes, then the id, then for Protobuf the message's index. It
// is either a header's value, or in front of the data.
const (
	magicNumber = 0
	magicGUID   = 1
)

// schemaID is a number or a GUID.
type schemaID struct {
	number int32
	guid   uuid.UUID
}

func (id schemaID) String() string {
	if id.number == 0 {
		return id.guid.String()
	}
	return strconv.Itoa(int(id.number))
}

func (id schemaID) bytes() []byte {
	if id.number == 0 {
		return append([]byte{magicGUID}, id.guid[:]...)
	}
	return binary.BigEndian.AppendUint32([]byte{magicNumber}, uint32(id.number))
}

type frame struct {
	id schemaID
	// rest is what follows the id, in the header or in the data.
	rest     []byte
	inHeader bool
}

// readFrame looks in the header first, as Confluent's deserializers do.
func readFrame(data format.Data) (frame, error) {
	header := idHeader(data.IsKey)
	b := data.Headers.Get(header)
	inHeader := len(b) > 0
	if !inHeader {
		b = data.Bytes
	}
	switch {
	case len(b) >= 5 && b[0] == magicNumber && int32(binary.BigEndian.Uint32(b[1:])) > 0:
		return frame{schemaID{number: int32(binary.BigEndian.Uint32(b[1:]))}, b[5:], inHeader}, nil
	case len(b) >= 17 && b[0] == magicGUID && inHeader:
		return frame{schemaID{guid: uuid.UUID(b[1:17])}, b[17:], inHeader}, nil
	case inHeader:
		return frame{}, errors.New("its header " + header + " is not the id of a schema")
	}
	return frame{}, errors.New("it names no schema, at its start or in a header")
}

func idHeader(isKey bool) string {
	if isKey {
		return format.HeaderKeySchemaID
	}
	return format.HeaderValueSchemaID
}
