// Package codec is what the registry's three encodings have in common. A codec knows nothing of the
// registry or of framing. Its errors name a field, and never quote a value.
package codec

import "github.com/waybill-go/waybill/format"

// MaxDepth is how deeply JSON and Protobuf may nest.
const MaxDepth = 100

// Reference is a schema that another one refers to by Name.
type Reference struct {
	Name, Text string
}

// Schema is a compiled schema. It is safe for concurrent use.
type Schema interface {
	// Text is the schema itself. That of Avro has the types that it refers to within it.
	Text() string
	// Select returns the type that the start of index stands for, and the rest of the bytes. Only
	// Protobuf has several types to a schema; the others read nothing.
	Select(index []byte) (t Type, rest []byte, err error)
	// TypeFor returns the type with which to write value, and its index.
	TypeFor(value any) (t Type, index []byte, err error)
}

// Type reads and writes the values of one record or message.
type Type interface {
	// Name is the full name of the type that body has, or "" if there is none.
	Name(body []byte) string
	// Decode reads body into what target points to.
	Decode(body []byte, target any) error
	// JSON gives body as plain JSON.
	JSON(body []byte) ([]byte, error)
	// FromJSON is the reverse of JSON. The document corrects original, which may be nil or unreadable.
	FromJSON(document, original []byte) ([]byte, error)
	// Encode writes a Go value.
	Encode(value any) ([]byte, error)
}

// DecodeThroughJSON fills target from the JSON form of body.
func DecodeThroughJSON(t Type, body []byte, target any) error {
	document, err := t.JSON(body)
	if err != nil {
		return err
	}
	return format.UnmarshalJSON(document, target)
}
