package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func (route *Route) decode(payload []byte, event any) error {
	if route.Unmarshal != nil {
		return route.Unmarshal(payload, event)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), payload)
	switch trimmed := bytes.TrimSpace(text); {
	case err != nil || !utf8.Valid(text):
		// The decoder would put U+FFFD into names and addresses without a word.
		return errors.New("it is not UTF-8 text")
	case len(trimmed) == 0 || string(trimmed) == "null":
		return errors.New("it is empty")
	}
	return decodeJSON(text, event)
}

func validate[T any](event *T) error {
	type validator interface{ Validate() error }
	if v, ok := any(event).(validator); ok {
		return v.Validate()
	}
	if v, ok := any(*event).(validator); ok { // T is a pointer
		return v.Validate()
	}
	return nil
}

// decodeJSON names the field at fault. Unlike the decoder's own errors, it never
// quotes a value.
func decodeJSON(data []byte, target any) error {
	err := json.Unmarshal(data, target)
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && !json.Valid(data) {
		return fmt.Errorf("it is not valid JSON at byte %d", syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		given, _, _ := strings.Cut(mismatch.Value, " ")
		return fmt.Errorf("%s has a JSON %s that does not fit %s", describeField(mismatch.Field), given, mismatch.Type)
	}
	targetType := reflect.TypeOf(target).Elem()
	path := findRejected(data, maxFieldDepth, func(document []byte) bool {
		return json.Unmarshal(document, reflect.New(targetType).Interface()) != nil
	})
	return fmt.Errorf("%s has a value in the wrong format", describeField(strings.Join(path, ".")))
}

func describeField(path string) string {
	if path == "" {
		return "it"
	}
	return fmt.Sprintf("the field %.200q", path)
}

const maxFieldDepth = 12

// findRejected finds the path to a value that a field's own UnmarshalJSON
// rejects, such as a bad time. The decoder does not say, so each member is
// decoded on its own.
func findRejected(value []byte, depth int, rejects func([]byte) bool) []string {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	within := func(member json.RawMessage, before, after string) (path []string, found bool) {
		wrapped := func(inner []byte) bool { return rejects(slices.Concat([]byte(before), inner, []byte(after))) }
		if !wrapped(member) {
			return nil, false
		}
		return findRejected(member, depth-1, wrapped), true
	}
	switch {
	case depth == 0:
	case json.Unmarshal(value, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			quoted, _ := json.Marshal(name) // a string always encodes
			if path, found := within(members[name], "{"+string(quoted)+":", "}"); found {
				return append([]string{name}, path...)
			}
		}
	case json.Unmarshal(value, &elements) == nil:
		for _, element := range elements {
			if path, found := within(element, "[", "]"); found {
				return path
			}
		}
	}
	return nil
}
