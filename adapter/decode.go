package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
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
	err := unmarshal(data, target)
	if err == nil {
		return checkMembers(data, reflect.ValueOf(target))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && !json.Valid(data) {
		return fmt.Errorf("it is not valid JSON at byte %d", syntax.Offset)
	}
	search := faultSearch{reflect.TypeOf(target).Elem(), err.Error()}
	subject := "it"
	if path := search.within(data, "", "", maxFieldDepth); path != "" {
		subject = fmt.Sprintf("the field %.200q", strings.TrimPrefix(path, "."))
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		given, digits, _ := strings.Cut(mismatch.Value, " ")
		if _, err := strconv.ParseFloat(digits, 64); err == nil && strings.Contains(digits, ".") {
			given = "number with a decimal point"
		}
		return fmt.Errorf("%s has a JSON %s that does not fit %s", subject, given, mismatch.Type)
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%s is not a time in the expected form (for a time.Time, 2006-01-02T15:04:05+07:00)", subject)
	}
	return fmt.Errorf("%s has a value in the wrong format", subject)
}

const maxFieldDepth = 12

// faultSearch finds the path to the value that failed a decoding, such as
// .lines[2].due. The decoder gives no path for a bad time and never an index, so
// each member is decoded on its own until one fails in the same way.
type faultSearch struct {
	target  reflect.Type
	failure string
}

// within searches a value, which before and after complete to a document.
func (s faultSearch) within(value []byte, before, after string, depth int) string {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch {
	case depth == 0:
	case s.decode(before, []byte("{}"), after) == s.failure, s.decode(before, []byte("[]"), after) == s.failure:
		// The fault is in the value's kind, not in what it holds.
	case json.Unmarshal(value, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			quoted, _ := json.Marshal(name) // a string always encodes
			member, opening, closing := members[name], before+"{"+string(quoted)+":", "}"+after
			if s.decode(opening, member, closing) != s.failure {
				continue
			}
			// A struct ignores a name that it does not know. A map does not, and its keys are data.
			if s.decode(before+`{"":`, member, closing) != "" {
				name = "*"
			}
			return "." + name + s.within(member, opening, closing, depth-1)
		}
	case json.Unmarshal(value, &elements) == nil:
		for i, element := range elements {
			if s.decode(before+"[", element, "]"+after) == s.failure {
				return fmt.Sprintf("[%d]%s", i, s.within(element, before+"[", "]"+after, depth-1))
			}
		}
	}
	return ""
}

// decode returns the text of the failure, or "".
func (s faultSearch) decode(before string, value []byte, after string) string {
	if err := unmarshal(slices.Concat([]byte(before), value, []byte(after)), reflect.New(s.target).Interface()); err != nil {
		return err.Error()
	}
	return ""
}
