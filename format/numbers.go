package format

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// unmarshal is json.Unmarshal, except that a number in an any stays a json.Number
// where a float64 would lose digits.
func unmarshal(data []byte, target any) error {
	if !holdsAny(reflect.TypeOf(target)) {
		return json.Unmarshal(data, target)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(target)
	if (err != nil || len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) > 0) && !json.Valid(data) {
		return json.Unmarshal(data, target) // its error has the position, also for text that is cut off or runs on
	}
	if err == nil {
		restoreFloats(reflect.ValueOf(target))
	}
	return err
}

// typesWithAny remembers the answers of holdsAny.
var typesWithAny sync.Map

// holdsAny reports whether the decoder can come to an any within the type.
func holdsAny(t reflect.Type) bool {
	holds, known := typesWithAny.Load(t)
	if !known {
		holds = reachesAny(t, map[reflect.Type]bool{})
		typesWithAny.Store(t, holds)
	}
	return holds.(bool)
}

func reachesAny(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || decodesItself(t) {
		return false
	}
	seen[t] = true
	if t.Kind() != reflect.Struct {
		return t.Kind() == reflect.Interface && t.NumMethod() == 0 || isComposite(t) && reachesAny(t.Elem(), seen)
	}
	for field := range t.Fields() {
		if (field.IsExported() || field.Anonymous) && reachesAny(field.Type, seen) {
			return true
		}
	}
	return false
}

// restoreFloats applies withFloats to each any within v.
func restoreFloats(v reflect.Value) {
	if !v.IsValid() || !holdsAny(v.Type()) || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		v.Set(reflect.ValueOf(withFloats(v.Interface())))
	case reflect.Pointer:
		restoreFloats(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			restoreFloats(v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			restoreFloats(v.Index(i))
		}
	case reflect.Map:
		if object, plain := reflect.TypeAssert[map[string]any](v); plain {
			withFloats(object)
			return
		}
		item := reflect.New(v.Type().Elem()).Elem()
		for key, value := range v.Seq2() {
			item.Set(value)
			restoreFloats(item)
			v.SetMapIndex(key, item)
		}
	}
}

// withFloats replaces each json.Number that a float64 can stand for.
func withFloats(value any) any {
	switch value := value.(type) {
	case json.Number:
		float, err := value.Float64()
		if err == nil && keepsDigits(float, value.String()) {
			return float
		}
	case []any:
		for i, element := range value {
			value[i] = withFloats(element)
		}
	case map[string]any:
		for name, member := range value {
			value[name] = withFloats(member)
		}
	}
	return value
}

// keepsDigits reports whether the float is written with the digits of the number that it was read from.
func keepsDigits(float float64, number string) bool {
	const surelyKept, largestWhole = 15, 1 << 53
	if !strings.ContainsAny(number, "eE") {
		if len(number) <= surelyKept {
			return true
		}
		// Some of these would be written right, but int64(float) would be another id.
		if math.Abs(float) >= largestWhole {
			return false
		}
	}
	return significantDigits(number) == significantDigits(strconv.FormatFloat(float, 'e', -1, 64))
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
