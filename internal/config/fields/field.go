// Package fields reads the settings that refer to parts of a record: the filter, and the rule for ids.
package fields

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill-go/waybill/contract"
)

type part int

const (
	eventType part = iota
	topic
	key
	header
	payload
)

var partNames = map[string]part{"type": eventType, "topic": topic, "key": key, "header": header, "payload": payload}

// field is a part of a record, as in type, header.region or payload.customer.id.
type field struct {
	part part
	// name is a header's name, or a path in gjson's syntax.
	name string
}

func parseField(text string) (field, error) {
	text = strings.TrimSpace(text)
	prefix, name, _ := strings.Cut(text, ".")
	part, known := partNames[strings.ToLower(prefix)]
	if !known || (name != "") != (part == header || part == payload) {
		return field{}, fmt.Errorf("%.100q is no field: use type, topic, key, header.NAME or payload.PATH", text)
	}
	if part != payload {
		return field{part, name}, nil
	}
	steps := strings.Split(name, ".")
	for i, step := range steps {
		if step == "" {
			return field{}, fmt.Errorf("%.100q has an empty name between its dots", text)
		}
		steps[i] = gjson.Escape(step)
	}
	return field{payload, strings.Join(steps, ".")}, nil
}

// TypeOf gives a record's event type.
type TypeOf func(*contract.Record) string

// read returns "" for a field that is missing or null. A number keeps all its digits.
func (f field) read(r *contract.Record, typeOf TypeOf) string {
	switch f.part {
	case eventType:
		return typeOf(r)
	case topic:
		return r.Topic
	case key:
		return string(r.Key)
	case header:
		return r.Headers.Text(f.name)
	}
	value := gjson.GetBytes(withoutBOM(r.Value), f.name)
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.String()
}

func withoutBOM(payload []byte) []byte { return bytes.TrimPrefix(payload, []byte("\uFEFF")) }
