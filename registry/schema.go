package registry

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/waybill-go/waybill/registry/internal/avrocodec"
	"github.com/waybill-go/waybill/registry/internal/codec"
	"github.com/waybill-go/waybill/registry/internal/jsoncodec"
	"github.com/waybill-go/waybill/registry/internal/protocodec"
)

// Type is a schema's language, by the registry's name for it.
type Type string

// The languages of schemas.
const (
	Avro       Type = "AVRO"
	Protobuf   Type = "PROTOBUF"
	JSONSchema Type = "JSON"
)

// Schema is what [Registry.Register] takes.
type Schema struct {
	// Type is Avro if it is empty.
	Type       Type
	Text       string
	References []Reference
}

// Reference is a version of another subject, which a schema knows by Name: an Avro type's full name,
// the path of a Protobuf import, or a JSON Schema's $ref.
type Reference struct {
	Name, Subject string
	Version       int
}

// Register adds a schema to a subject, unless it has it already, and returns its id. Nothing else in
// this package changes the registry.
func (r *Registry) Register(ctx context.Context, subject string, s Schema) (id int, err error) {
	request := sr.Schema{Schema: s.Text}
	if err := request.Type.UnmarshalText([]byte(cmp.Or(s.Type, Avro))); err != nil {
		return 0, err
	}
	for _, reference := range s.References {
		request.References = append(request.References, sr.SchemaReference(reference))
	}
	id, err = r.client.register(ctx, subject, request)
	r.latest.forget(subject)
	return id, err
}

// Check asks the registry for its subjects, to see that it can be reached and accepts the login. A
// refusal is [ErrLoginRefused].
func (r *Registry) Check(ctx context.Context) error { return r.client.check(ctx) }

// schema is one that the registry has, ready for use.
type schema struct {
	contentType string
	compiled    codec.Schema
}

func compile(source sr.Schema, references []codec.Reference) (s *schema, err error) {
	s = new(schema)
	switch source.Type {
	case sr.TypeAvro:
		s.contentType = "application/avro"
		s.compiled, err = avrocodec.Compile(source.Schema, references)
	case sr.TypeProtobuf:
		s.contentType = "application/protobuf"
		s.compiled, err = protocodec.Compile(source.Schema, references)
	case sr.TypeJSON:
		// The prefix makes it something other than JSON.
		s.contentType = "application/octet-stream"
		s.compiled, err = jsoncodec.Compile(source.Schema, references)
	default:
		err = fmt.Errorf("its type %s is unknown", source.Type)
	}
	return s, err
}
