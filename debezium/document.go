package debezium

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/waybill-go/waybill/format"
)

// object is a JSON object with its schema: a key, an envelope or a row.
type object struct {
	// name is its place in the record, for errors.
	name string
	// members is nil for anything but an object.
	members map[string]json.RawMessage
	isNull  bool
	schema  *schema // nil if the record has none
}

// readDocument reads a key or a value. The schema is the registry's, or that of Connect's wrapper.
func readDocument(ctx context.Context, f format.Format, data format.Data) (object, error) {
	text, err := format.ToJSON(ctx, f, data)
	if err != nil {
		return object{}, err
	}
	document := readObject(text)
	if len(document.members) == 2 && document.has("schema", "payload") {
		if wrapper := document.members["schema"]; isNull(wrapper) || wrapper[0] == '{' {
			document = readObject(document.members["payload"])
			document.schema, err = connectSchemas.get(wrapper)
			return document, err
		}
	}
	if source, ok := f.(format.SchemaSource); ok && !document.isNull {
		written, err := source.Schema(ctx, data)
		if err != nil {
			return object{}, err
		}
		document.schema, err = avroSchemas.get([]byte(written))
		return document, err
	}
	return document, nil
}

// readObject takes valid JSON, or nothing for null.
func readObject(text []byte) object {
	o := object{isNull: isNull(text)}
	if parsed := gjson.ParseBytes(text); parsed.IsObject() {
		o.members = map[string]json.RawMessage{}
		for name, value := range parsed.ForEach {
			o.members[name.Str] = json.RawMessage(value.Raw)
		}
	}
	return o
}

func isNull(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) == 0 || string(text) == "null"
}

func (o object) has(names ...string) bool {
	for _, name := range names {
		if o.members[name] == nil {
			return false
		}
	}
	return true
}

// row returns an envelope's before or after.
func (o object) row(name string) (object, error) {
	row := readObject(o.members[name])
	row.name = name
	row.schema = o.schema.field(name)
	if row.members == nil && !row.isNull {
		return row, fmt.Errorf("the field %q is not an object of columns", name)
	}
	return row, nil
}
