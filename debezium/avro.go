package debezium

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// avroType is a type in an Avro schema. Connect's converters keep the name of a logical type in connect.name.
type avroType struct {
	Type, Name, Namespace, LogicalType string
	ConnectName                        string `json:"connect.name"`
	Items                              json.RawMessage
	Fields                             []struct {
		Name string
		Type json.RawMessage
	}
}

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// avroNames are the named types that a schema has defined so far.
type avroNames map[string]*schema

// parseAvro returns nil for anything but an Avro record, such as a Protobuf or JSON schema.
func parseAvro(text []byte) (*schema, error) {
	var top struct{ Type string }
	if json.Unmarshal(text, &top) != nil || top.Type != "record" {
		return nil, nil
	}
	return avroNames{}.parse(text, "")
}

func (names avroNames) parse(text json.RawMessage, namespace string) (*schema, error) {
	var union []json.RawMessage
	var t avroType
	switch {
	case json.Unmarshal(text, &union) == nil:
		union = slices.DeleteFunc(union, func(branch json.RawMessage) bool { return string(branch) == `"null"` })
		if len(union) != 1 {
			return &schema{}, nil
		}
		return names.parse(union[0], namespace)
	case json.Unmarshal(text, &t.Type) == nil && !slices.Contains(avroPrimitives, t.Type):
		if known := cmp.Or(names[fullName(t.Type, namespace)], names[t.Type]); known != nil {
			return known, nil
		}
		return nil, fmt.Errorf("its schema uses the type %.200q without defining it", t.Type)
	case t.Type == "" && json.Unmarshal(text, &t) != nil:
		return nil, errors.New("its schema is not one that a Connect converter writes")
	}
	return names.define(t, namespace)
}

func (names avroNames) define(t avroType, namespace string) (*schema, error) {
	s, logical := logicalTypes[t.ConnectName]
	switch {
	case t.LogicalType == "decimal":
		s.kind = kindDecimalText // the format has applied the scale
	case s.kind == kindDecimal:
		return nil, errors.New(`its schema has a decimal without the logical type "decimal"`)
	case !logical && t.Type == "bytes":
		s.kind = kindBytes
	}
	if t.Name != "" {
		name := fullName(t.Name, cmp.Or(t.Namespace, namespace))
		names[name] = &s
		namespace = name[:max(0, strings.LastIndex(name, "."))]
	}
	var err error
	if t.Items != nil {
		s.items, err = names.parse(t.Items, namespace)
	}
	s.fields = make(map[string]*schema, len(t.Fields))
	for i := 0; i < len(t.Fields) && err == nil; i++ {
		s.fields[t.Fields[i].Name], err = names.parse(t.Fields[i].Type, namespace)
	}
	return &s, err
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}
