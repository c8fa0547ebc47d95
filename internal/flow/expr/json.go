package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"
)

// Value is what an expression reads and gives.
type Value = ref.Val

// Null is JSON's null.
var Null Value = types.NullValue

// String makes a value of text.
func String(text string) Value { return types.String(text) }

// Int makes a value of a whole number.
func Int(n int64) Value { return types.Int(n) }

// Bool makes a value of true or false.
func Bool(b bool) Value { return types.Bool(b) }

// List makes a value of others.
func List(items []Value) Value { return types.NewRefValList(types.DefaultTypeAdapter, items) }

// Native makes a value of bytes or a time.
func Native(value any) Value { return types.DefaultTypeAdapter.NativeToValue(value) }

// FromJSON takes apart only as much of a valid document as expressions go on to read. The value is
// not safe for concurrent use.
func FromJSON(data []byte) Value { return fromJSON(gjson.Parse(string(data))) }

// ParseJSON is [FromJSON] for data that may not be JSON. The error quotes nothing of it.
func ParseJSON(data []byte) (Value, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("is not UTF-8 text")
	}
	if !json.Valid(data) {
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{})))
		return nil, fmt.Errorf("is not valid JSON at byte %d", syntax.Offset)
	}
	return FromJSON(data), nil
}

func fromJSON(r gjson.Result) Value {
	switch {
	case r.Type == gjson.String:
		return types.String(r.Str)
	case r.Type == gjson.Number:
		return parseNumber(r.Raw)
	case r.IsBool():
		return types.Bool(r.Type == gjson.True)
	case r.IsObject():
		return &Object{raw: r.Raw}
	case r.IsArray():
		return &array{raw: r.Raw}
	}
	return Null
}

// array is a JSON array that is split when it is first read.
type array struct {
	raw   string
	items traits.Lister
}

func (a *array) list() traits.Lister {
	if a.items == nil {
		var items []Value
		gjson.Parse(a.raw).ForEach(func(_, item gjson.Result) bool {
			items = append(items, fromJSON(item))
			return true
		})
		a.items = types.NewRefValList(types.DefaultTypeAdapter, items)
	}
	return a.items
}

func (a *array) Add(other Value) Value                       { return a.list().Add(other) }
func (a *array) Contains(item Value) Value                   { return a.list().Contains(item) }
func (a *array) ConvertToNative(t reflect.Type) (any, error) { return a.list().ConvertToNative(t) }
func (a *array) ConvertToType(t ref.Type) Value              { return a.list().ConvertToType(t) }
func (a *array) Equal(other Value) Value                     { return a.list().Equal(other) }
func (a *array) Get(index Value) Value                       { return a.list().Get(index) }
func (a *array) Iterator() traits.Iterator                   { return a.list().Iterator() }
func (a *array) Size() Value                                 { return a.list().Size() }
func (a *array) Type() ref.Type                              { return types.ListType }
func (a *array) Value() any                                  { return a.list().Value() }
