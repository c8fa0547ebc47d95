package avrocodec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// structField is a field of a team's struct, as its tags describe it.
type structField struct {
	index  []int
	goType reflect.Type
	// name is that of the avro tag, or else the json tag, or else the field.
	name string
	// libraryName is the name by which the library finds the field. It knows no json tags.
	libraryName string
	aliases     []string
	// fallback is the value for a writer that lacks the field, or nil.
	fallback *string
	omitZero bool
}

var fieldsByType sync.Map // of reflect.Type to []structField

// structFields lists a struct's fields with those of embedded structs, the outermost first.
func structFields(t reflect.Type) []structField {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]structField)
	}
	all := collectFields(t, nil, nil)
	slices.SortStableFunc(all, func(a, b structField) int { return len(a.index) - len(b.index) })
	var visible []structField
	for _, f := range all {
		if !slices.ContainsFunc(visible, func(outer structField) bool { return outer.libraryName == f.libraryName }) {
			visible = append(visible, f)
		}
	}
	fieldsByType.Store(t, visible)
	return visible
}

func collectFields(t reflect.Type, index []int, within []reflect.Type) (fields []structField) {
	if slices.Contains(within, t) {
		return nil
	}
	for f := range t.Fields() {
		tag, fallback, hasFallback := strings.Cut(f.Tag.Get("avro"), ",default=")
		avroTag, jsonTag := strings.Split(tag, ","), strings.Split(f.Tag.Get("json"), ",")
		path := append(slices.Clone(index), f.Index...)
		inner := pointee(f.Type)
		switch {
		case tag == "-", tag == "" && f.Tag.Get("json") == "-":
		case inner.Kind() == reflect.Struct && avroTag[0] == "" && (f.Anonymous || slices.Contains(avroTag, "inline")):
			fields = append(fields, collectFields(inner, path, append(within, t))...)
		case f.IsExported():
			field := structField{
				index: path, goType: f.Type, aliases: aliases(avroTag[1:]),
				name: cmp.Or(avroTag[0], jsonTag[0], f.Name), libraryName: cmp.Or(avroTag[0], f.Name),
				omitZero: slices.ContainsFunc(slices.Concat(avroTag[1:], jsonTag[1:]), func(o string) bool { return o == "omitzero" || o == "omitempty" }),
			}
			if hasFallback {
				field.fallback = &fallback
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// aliases reads the options alias=a and alias=[a,b] of a tag that was split at its commas.
func aliases(options []string) (names []string) {
	inList := false
	for _, option := range options {
		name, isAlias := strings.CutPrefix(option, "alias=")
		if isAlias || inList {
			inList = (inList || strings.HasPrefix(name, "[")) && !strings.HasSuffix(name, "]")
			names = append(names, strings.Trim(name, "[]"))
		}
	}
	return names
}

// matchFields gives, for each field of a struct, the index of the record's field that it takes, or -1.
// Equal names go first, then aliases, then names that differ only in case and underscores.
func matchFields(record *node, fields []structField) []int {
	matches := slices.Repeat([]int{-1}, len(fields))
	taken := make([]bool, len(record.fields))
	for _, same := range []func(structField, string) bool{
		func(f structField, name string) bool { return f.name == name },
		func(f structField, name string) bool { return slices.Contains(f.aliases, name) },
		func(f structField, name string) bool { return sameName(f.name, name) },
	} {
		for i, f := range fields {
			for j := 0; j < len(taken) && matches[i] < 0; j++ {
				if !taken[j] && same(f, record.fields[j].name) {
					matches[i] = j
					taken[j] = true
				}
			}
		}
	}
	return matches
}

// pointee is t without its pointers.
func pointee(t reflect.Type) reflect.Type {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

func sameName(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}
