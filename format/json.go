package format

import (
	"bytes"
	"context"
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

// JSON is the built-in format: UTF-8, or UTF-16 with a byte-order mark.
var JSON interface {
	SelfDescribing
	Encoder
} = jsonFormat{}

type jsonFormat struct{}

func (jsonFormat) Recognizes(Data) bool { return true }

func (jsonFormat) TypeName(context.Context, Data) (string, error) { return "", nil }

func (jsonFormat) Decode(_ context.Context, data Data, target any) error {
	text, err := jsonText(data.Bytes)
	if err == nil {
		err = UnmarshalJSON(text, target)
	}
	return explainFraming(data, err)
}

func (jsonFormat) JSON(_ context.Context, data Data) ([]byte, error) {
	text, err := jsonText(data.Bytes)
	if err == nil && !json.Valid(text) {
		err = UnmarshalJSON(text, new(json.RawMessage))
	}
	if err != nil {
		return nil, explainFraming(data, err)
	}
	return text, nil
}

func (jsonFormat) Encode(_ context.Context, to Data, value any) (Data, error) {
	document, err := json.Marshal(value)
	if err != nil { // its text can quote a value
		return Data{}, fmt.Errorf("JSON cannot express this %T", value)
	}
	return Data{Topic: to.Topic, IsKey: to.IsKey, Bytes: document, ContentType: "application/json"}, nil
}

// explainFraming replaces the error for data that could not be JSON, since it is a registry's.
func explainFraming(data Data, err error) error {
	if err != nil && IsFramed(data) && !json.Valid(data.Bytes) {
		return ErrNoRegistry
	}
	return err
}

func jsonText(payload []byte) ([]byte, error) {
	text := payload
	var err error
	if len(payload) > 0 && payload[0] >= 0xEF { // as every byte-order mark starts
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), payload)
	}
	switch trimmed := bytes.TrimSpace(text); {
	case err != nil || !utf8.Valid(text):
		// The decoder would put U+FFFD into names and addresses without a word.
		return nil, errors.New("it is not UTF-8 text")
	case len(trimmed) == 0 || string(trimmed) == "null":
		return nil, errors.New("it is empty")
	}
	return text, nil
}

// UnmarshalJSON is [json.Unmarshal] as a typed route does it, for formats that are built on JSON.
// Its error names the field at fault, and quotes no value. It refuses an object that has members,
// none of which the struct has. A number in an any is a [json.Number] where a float64 would lose digits.
func UnmarshalJSON(data []byte, target any) error {
	err := unmarshal(data, target)
	if err == nil {
		return checkMembers(data, reflect.ValueOf(target))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && !json.Valid(data) {
		if strings.Contains(syntax.Error(), "exceeded max depth") {
			return fmt.Errorf("it is nested too deeply at byte %d", syntax.Offset)
		}
		return fmt.Errorf("it is not valid JSON at byte %d", syntax.Offset)
	}
	search := &faultSearch{reflect.TypeOf(target).Elem(), err.Error(), searchPasses*len(data) + 1<<20}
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

const (
	maxFieldDepth = 12
	// searchPasses is how many times the payload's size a search may decode.
	searchPasses = 16
)

// faultSearch finds the path to the value that failed a decoding, such as
// .lines[2].due. The decoder gives no path for a bad time and never an index, so
// each member is decoded on its own until one fails in the same way.
type faultSearch struct {
	target  reflect.Type
	failure string
	// budget is the bytes that it may still decode. Without any, the path ends where it has got to.
	budget int
}

// within searches a value, which before and after complete to a document.
func (s *faultSearch) within(value []byte, before, after string, depth int) string {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch {
	case depth == 0:
	case s.decode(before, []byte("{}"), after) == s.failure, s.decode(before, []byte("[]"), after) == s.failure:
		// The fault is in the value's kind, not in what it holds.
	case json.Unmarshal(value, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if s.budget < 0 {
				break
			}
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
			if s.budget < 0 {
				break
			}
			if s.decode(before+"[", element, "]"+after) == s.failure {
				return fmt.Sprintf("[%d]%s", i, s.within(element, before+"[", "]"+after, depth-1))
			}
		}
	}
	return ""
}

// decode returns the text of the failure, or "".
func (s *faultSearch) decode(before string, value []byte, after string) string {
	s.budget -= len(before) + len(value) + len(after)
	if err := unmarshal(slices.Concat([]byte(before), value, []byte(after)), reflect.New(s.target).Interface()); err != nil {
		return err.Error()
	}
	return ""
}
