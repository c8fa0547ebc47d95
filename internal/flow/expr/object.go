package expr

import (
	"reflect"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"
)

// indexFrom is the number of members from which a map finds one sooner than a search does.
const indexFrom = 32

// Object is a map whose members keep their order. Of two with one name, the last counts.
// The zero value is empty.
type Object struct {
	// Partial, if it is set, says why the object lacks members, and must not be written as a whole.
	Partial string

	// raw is the JSON text, if the object came from any. It is split into members when one is first read.
	raw     string
	split   bool
	members []member
	index   map[string]int
	// anyCase says that names are found in any letter case.
	anyCase bool
}

type member struct {
	name string
	// raw is the JSON text of the value, or "". value is made from it when it is first read.
	raw   string
	value Value
}

// NewHeaders returns an empty Object whose names are found in any letter case.
func NewHeaders() *Object { return &Object{anyCase: true} }

// Set adds or replaces a member of an object that did not come from JSON.
func (o *Object) Set(name string, value Value) {
	if o.anyCase {
		name = strings.ToLower(name)
	}
	o.put(member{name: name, value: value})
}

// SetJSON is [Object.Set] for a valid JSON document.
func (o *Object) SetJSON(name string, document []byte) {
	o.put(member{name: name, raw: string(document)})
}

func (o *Object) put(m member) {
	if known := o.search(m.name); known != nil {
		*known = m
		return
	}
	o.members = append(o.members, m)
	switch {
	case o.index != nil:
		o.index[m.name] = len(o.members) - 1
	case len(o.members) == indexFrom:
		o.index = make(map[string]int, 2*indexFrom)
		for i, m := range o.members {
			o.index[m.name] = i
		}
	}
}

func (o *Object) search(name string) *member {
	if o.index != nil {
		if i, found := o.index[name]; found {
			return &o.members[i]
		}
		return nil
	}
	for i := range o.members {
		if o.members[i].name == name {
			return &o.members[i]
		}
	}
	return nil
}

func (o *Object) all() []member {
	if o.raw != "" && !o.split {
		o.split = true
		o.members = make([]member, 0, 8)
		gjson.Parse(o.raw).ForEach(func(name, value gjson.Result) bool {
			o.put(member{name: name.Str, raw: value.Raw})
			return true
		})
	}
	return o.members
}

func (o *Object) member(name string) *member {
	o.all()
	if o.anyCase {
		name = strings.ToLower(name)
	}
	return o.search(name)
}

func (m *member) get() Value {
	if m.value == nil {
		m.value = fromJSON(gjson.Parse(m.raw))
	}
	return m.value
}

// Find implements CEL's map, as do the methods below.
func (o *Object) Find(key Value) (Value, bool) {
	name, isText := key.(types.String)
	if m := o.member(string(name)); isText && m != nil {
		return m.get(), true
	}
	return nil, false
}

// Get returns a member, or an error.
func (o *Object) Get(key Value) Value {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("%s%v", noSuchKey, key)
}

// Contains reports whether there is a member of that name.
func (o *Object) Contains(key Value) Value {
	_, found := o.Find(key)
	return types.Bool(found)
}

// Iterator goes through the names.
func (o *Object) Iterator() traits.Iterator {
	names := make([]string, len(o.all()))
	for i, m := range o.members {
		names[i] = m.name
	}
	return types.NewStringList(types.DefaultTypeAdapter, names).Iterator()
}

// Size counts the members.
func (o *Object) Size() Value { return types.Int(len(o.all())) }

// Type is that of a map.
func (o *Object) Type() ref.Type { return types.MapType }

// Equal compares the members, in any order.
func (o *Object) Equal(other Value) Value { return o.plain().Equal(other) }

// ConvertToNative converts to a Go map.
func (o *Object) ConvertToNative(t reflect.Type) (any, error) { return o.plain().ConvertToNative(t) }

// ConvertToType converts as any map does.
func (o *Object) ConvertToType(t ref.Type) Value { return o.plain().ConvertToType(t) }

// Value returns the members as a Go map.
func (o *Object) Value() any { return o.plain().Value() }

func (o *Object) plain() traits.Mapper {
	members := make(map[Value]Value, len(o.all()))
	for i := range o.members {
		members[types.String(o.members[i].name)] = o.members[i].get()
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, members)
}

// orNull is an Object in which every member that is missing is null.
type orNull struct{ *Object }

func (o orNull) Find(key Value) (Value, bool) {
	if value, found := o.Object.Find(key); found {
		return value, true
	}
	return Null, true
}
