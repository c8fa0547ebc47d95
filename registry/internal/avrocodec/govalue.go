package avrocodec

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/registry/internal/codec"
)

// asJSON turns the outermost level of a Go value into what parsed JSON has for this type.
func (n *node) asJSON(value any) (any, error) {
	value, err := marshalItself(value, n)
	if err != nil {
		return nil, err
	}
	t, isTime := timeTypes[n.logical]
	switch v := value.(type) {
	case nil, bool, string, json.Number, []any, map[string]any:
		return value, nil
	case time.Time:
		if !isTime {
			return v.Format(time.RFC3339Nano), nil
		}
		count, err := t.count(v)
		return json.Number(strconv.FormatInt(count, 10)), err
	case time.Duration:
		if t.layout == clockLayout {
			return json.Number(strconv.FormatInt(int64(v/t.unit), 10)), nil
		}
	case big.Rat:
		digits, exact := v.FloatPrec()
		if !exact {
			return nil, codec.Faultf("is a fraction that no decimal equals")
		}
		return json.Number(v.FloatString(digits)), nil
	}
	return n.reflected(reflect.ValueOf(value))
}

func (n *node) reflected(v reflect.Value) (any, error) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return v.Bool(), nil
	case kind == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return json.Number(strconv.FormatInt(v.Int(), 10)), nil
	case v.CanUint():
		return json.Number(strconv.FormatUint(v.Uint(), 10)), nil
	case v.CanFloat():
		return json.Number(strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())), nil
	case isBytes(v.Type()):
		return n.bytesAsJSON(v)
	case kind == reflect.Slice || kind == reflect.Array:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = v.Index(i).Interface()
		}
		return items, nil
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		entries := make(map[string]any, v.Len())
		for key, entry := range v.Seq2() {
			entries[key.String()] = entry.Interface()
		}
		return entries, nil
	case kind == reflect.Struct:
		return n.structAsJSON(v), nil
	}
	return nil, codec.Faultf("is a %s, which Avro has no type for", v.Type())
}

func (n *node) bytesAsJSON(v reflect.Value) (any, error) {
	raw := make([]byte, v.Len())
	for i := range raw {
		raw[i] = byte(v.Index(i).Uint())
	}
	switch {
	case n.logical == "decimal":
		return codec.FormatDecimal(raw, n.source.Scale)
	case n.logical == "uuid" && len(raw) == len(uuid.UUID{}):
		return uuid.UUID(raw).String(), nil
	case n.kind == "string":
		return string(raw), nil
	}
	return base64.StdEncoding.EncodeToString(raw), nil
}

// structAsJSON keeps a field that the schema lacks under its own name, for the caller to refuse.
func (n *node) structAsJSON(v reflect.Value) map[string]any {
	fields := structFields(v.Type())
	known, ok := n.matches.Load(v.Type())
	if !ok {
		known, _ = n.matches.LoadOrStore(v.Type(), matchFields(n, fields))
	}
	matches := known.([]int)
	members := make(map[string]any, len(fields))
	for i, f := range fields {
		name, mayOmit := f.name, true
		if matches[i] >= 0 {
			matched := n.fields[matches[i]]
			name, mayOmit = matched.name, matched.hasDefault || matched.node.branch("null") != nil
		}
		member, err := v.FieldByIndexErr(f.index) // fails within an embedded pointer that is nil
		if err == nil && (!f.omitZero || !mayOmit || !member.IsZero()) {
			members[name] = member.Interface()
		}
	}
	return members
}

// marshalItself follows pointers, and replaces a value that has its own JSON or text form with that.
func marshalItself(value any, n *node) (any, error) {
	for range codec.MaxDepth {
		v := reflect.ValueOf(value)
		if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return nil, nil
		}
		switch own := value.(type) {
		case time.Time, big.Rat:
			return value, nil
		case *time.Time, *big.Rat:
		case json.Marshaler:
			document, err := own.MarshalJSON()
			if err != nil {
				return nil, codec.Faultf("cannot be written as JSON")
			}
			return codec.ParseJSON(document)
		case encoding.TextMarshaler:
			if n.logical == "" && (n.kind == "fixed" || n.kind == "bytes") && isBytes(v.Type()) {
				return value, nil
			}
			text, err := own.MarshalText()
			if err != nil {
				return nil, codec.Faultf("cannot be written as text")
			}
			return string(text), nil
		}
		if v.Kind() != reflect.Pointer {
			return value, nil
		}
		value = v.Elem().Interface()
	}
	return nil, codec.Faultf("is a pointer to itself")
}

func isNull(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return v.IsNil()
	}
	return false
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

// shapeOf says what a result of marshalItself is in JSON, and gives the name of a struct's type.
func shapeOf(value any) (_ shape, typeName string) {
	switch value.(type) {
	case nil:
		return jsonNull, ""
	case json.Number, big.Rat:
		return jsonNumber, ""
	case time.Time:
		return jsonString, ""
	}
	t := reflect.TypeOf(value)
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return jsonBool, ""
	case kind == reflect.String || isBytes(t):
		return jsonString, ""
	case kind == reflect.Slice || kind == reflect.Array:
		return jsonList, ""
	case kind == reflect.Map || kind == reflect.Struct:
		return jsonObject, t.Name()
	}
	return jsonNumber, ""
}
