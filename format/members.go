package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const maxNamedMembers = 8

// checkMembers fails if an object had members, and its struct took none of them.
// It looks at the outermost structs: the value itself, or those in a list or map.
// One further in may well describe only a part that is optional.
func checkMembers(data []byte, decoded reflect.Value) error {
	if !hasBlankStruct(decoded) {
		return nil
	}
	path, names := strangeMembers(data, decoded.Type())
	if len(names) == 0 {
		return nil
	}
	subject := "it"
	if path != "" {
		subject = fmt.Sprintf("the item %.200q", strings.TrimPrefix(path, "."))
	}
	var listed []string
	for _, name := range names[:min(len(names), maxNamedMembers)] {
		listed = append(listed, fmt.Sprintf("%.40q", name))
	}
	if len(names) > len(listed) {
		listed = append(listed, fmt.Sprintf("and %d more", len(names)-len(listed)))
	}
	return fmt.Errorf("%s has only members that the type lacks: %s", subject, strings.Join(listed, ", "))
}

// hasBlankStruct spares most payloads a second reading: a struct that is not zero took a member.
func hasBlankStruct(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Struct:
		return v.IsZero()
	case reflect.Pointer:
		return hasBlankStruct(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		if !isComposite(v.Type().Elem()) || decodesItself(v.Type()) {
			return false
		}
		for _, item := range v.Seq2() {
			if hasBlankStruct(item) {
				return true
			}
		}
	}
	return false
}

// strangeMembers finds the first object of whose members the struct has none, and sorts their names.
func strangeMembers(data []byte, t reflect.Type) (path string, names []string) {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch kind := t.Kind(); {
	case decodesItself(t):
	case kind == reflect.Pointer:
		return strangeMembers(data, t.Elem())
	case kind == reflect.Struct && t.NumField() > 0 && json.Unmarshal(data, &members) == nil:
		names = slices.Sorted(maps.Keys(members))
		if !slices.ContainsFunc(names, func(name string) bool { return hasMember(t, name) }) {
			return "", names
		}
	case kind == reflect.Map && json.Unmarshal(data, &members) == nil:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			path, names = strangeMembers(members[key], t.Elem())
			if len(names) > 0 {
				return ".*" + path, names // a map's keys are data
			}
		}
	case (kind == reflect.Slice || kind == reflect.Array) && json.Unmarshal(data, &elements) == nil:
		for i, element := range elements {
			path, names = strangeMembers(element, t.Elem())
			if len(names) > 0 {
				return fmt.Sprintf("[%d]%s", i, path), names
			}
		}
	}
	return "", nil
}

// hasMember asks the decoder, so that tags, case and embedding count exactly as they do there.
func hasMember(t reflect.Type, name string) bool {
	probe, _ := json.Marshal(map[string]*struct{}{name: nil}) // a null always encodes
	decoder := json.NewDecoder(bytes.NewReader(probe))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(reflect.New(t).Interface())
	return err == nil || !strings.HasPrefix(err.Error(), "json: unknown field ")
}

func isComposite(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Struct || kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map
}

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}
