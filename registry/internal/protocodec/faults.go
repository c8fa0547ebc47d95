package protocodec

import (
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/waybill-go/waybill/registry/internal/codec"
)

// wireFault explains why body could not be read. The library's error names no field.
func wireFault(descriptor protoreflect.MessageDescriptor, body []byte, depth int) error {
	if err := findWireFault(descriptor, body, depth); err != nil {
		return err
	}
	partial := dynamicpb.NewMessage(descriptor)
	options := readOptions
	options.AllowPartial = true
	if readDynamic(options, body, partial) {
		if err := proto.CheckInitialized(partial); err != nil {
			return codec.Faultf("lacks a field: %v", err)
		}
	}
	return codec.Faultf("is not valid Protobuf for its schema")
}

var errTooDeep = codec.Faultf("is nested more than %d levels deep", codec.MaxDepth)

func findWireFault(descriptor protoreflect.MessageDescriptor, body []byte, depth int) error {
	if depth <= 0 {
		return errTooDeep
	}
	for len(body) > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(body)
		if tagSize < 0 {
			return codec.Faultf("is not valid Protobuf")
		}
		field := descriptor.Fields().ByNumber(number)
		size := protowire.ConsumeFieldValue(number, wireType, body[tagSize:])
		content, _ := protowire.ConsumeBytes(body[tagSize:])
		var err error
		switch {
		case size < 0:
			err = codec.Faultf("is cut short, or claims more bytes than there are")
		case field == nil || wireType != protowire.BytesType:
		case field.Kind() == protoreflect.StringKind && !utf8.Valid(content):
			err = codec.Faultf("is not UTF-8 text")
		case field.Kind() == protoreflect.MessageKind:
			err = findWireFault(field.Message(), content, depth-1)
		}
		switch {
		case err == nil:
			body = body[tagSize+size:]
		case field == nil || errors.Is(err, errTooDeep):
			return err
		default:
			return codec.InField(string(field.Name()), err)
		}
	}
	return nil
}

// checkFits refuses a message that has a field which the schema lacks, or has as another kind.
func checkFits(value protoreflect.Message, schema protoreflect.MessageDescriptor, depth int) error {
	if depth <= 0 {
		return errTooDeep
	}
	for field, member := range value.Range {
		if field.IsExtension() {
			continue
		}
		known := schema.Fields().ByNumber(field.Number())
		if known == nil || known.Kind() != field.Kind() || known.IsList() != field.IsList() || known.IsMap() != field.IsMap() {
			return codec.InField(string(field.Name()), codec.Faultf("is not in the schema, or has another type there"))
		}
		for inner := range innerMessages(field, member) {
			if elementOf(known).Message() == nil {
				return codec.InField(string(field.Name()), codec.Faultf("has another type in the schema"))
			}
			if err := checkFits(inner, elementOf(known).Message(), depth-1); err != nil {
				return codec.InField(string(field.Name()), err)
			}
		}
	}
	return nil
}

// hasUnknown reports whether a message, at any depth, has bytes that its schema does not describe.
func hasUnknown(value protoreflect.Message) bool {
	for field, member := range value.Range {
		for inner := range innerMessages(field, member) {
			if hasUnknown(inner) {
				return true
			}
		}
	}
	return len(value.GetUnknown()) > 0
}

// innerMessages yields the messages that a field holds.
func innerMessages(field protoreflect.FieldDescriptor, value protoreflect.Value) iter.Seq[protoreflect.Message] {
	return func(yield func(protoreflect.Message) bool) {
		switch {
		case elementOf(field).Message() == nil:
		case field.IsMap():
			value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool { return yield(entry.Message()) })
		case field.IsList():
			for i := range value.List().Len() {
				if !yield(value.List().Get(i).Message()) {
					return
				}
			}
		default:
			yield(value.Message())
		}
	}
}

// elementOf describes a map's values, or else the field itself.
func elementOf(field protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if field.IsMap() {
		return field.MapValue()
	}
	return field
}

// jsonFault finds the member for which protojson refuses a value, by trying each on its own. The
// library's errors quote values. It returns nil if nothing is wrong with the value.
func (m *message) jsonFault(descriptor protoreflect.MessageDescriptor, value any) error {
	members, ok := value.(map[string]any)
	switch {
	case isWellKnown(descriptor) && m.accepts(descriptor, value):
		return nil
	case isWellKnown(descriptor):
		return codec.Faultf("must be a %s in its JSON form", descriptor.FullName())
	case !ok:
		return codec.Faultf("must be an object")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := m.memberFault(descriptor, name, members[name]); err != nil {
			return codec.InField(name, err)
		}
	}
	return nil
}

func (m *message) memberFault(descriptor protoreflect.MessageDescriptor, name string, value any) error {
	field := fieldNamed(descriptor, name)
	items, isList := value.([]any)
	entries, isObject := value.(map[string]any)
	switch {
	case field == nil && m.accepts(descriptor, map[string]any{name: value}): // an extension
		return nil
	case field == nil:
		return codec.Faultf("is not in the schema")
	case value == nil:
		return nil
	case field.IsList() && !isList:
		return codec.Faultf("must be a list")
	case field.IsMap() && !isObject:
		return codec.Faultf("must be an object")
	case elementOf(field).Message() == nil && m.accepts(descriptor, map[string]any{name: value}):
		return nil
	case elementOf(field).Message() == nil:
		return codec.Faultf("takes only %s", describe(elementOf(field)))
	case field.IsList():
		for i, item := range items {
			if err := m.jsonFault(field.Message(), item); err != nil {
				return codec.InItem(i, err)
			}
		}
		return nil
	case field.IsMap():
		for _, entry := range entries {
			if err := m.jsonFault(field.MapValue().Message(), entry); err != nil {
				return codec.InField(codec.AnyKey, err)
			}
		}
		return nil
	}
	return m.jsonFault(field.Message(), value)
}

func (m *message) accepts(descriptor protoreflect.MessageDescriptor, value any) bool {
	document, err := json.Marshal(value)
	return err == nil && m.fromJSON().Unmarshal(document, dynamicpb.NewMessage(descriptor)) == nil
}

func describe(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.BytesKind:
		return "bytes in base64"
	case protoreflect.EnumKind:
		const most = 12
		values := field.Enum().Values()
		var names []string
		for i := range min(values.Len(), most) {
			names = append(names, string(values.Get(i).Name()))
		}
		if values.Len() > most {
			names = append(names, "…")
		}
		return "one of " + strings.Join(names, ", ")
	}
	return "values of the type " + field.Kind().String()
}
