package expr

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
)

// MaxOutputBytes bounds what is written from a flow's expressions, such as a body.
const MaxOutputBytes = 16 << 20

// ErrTooLarge is for output beyond [MaxOutputBytes].
var ErrTooLarge error = plainError(fmt.Sprintf("the result has more than %d MiB", MaxOutputBytes>>20))

// verbatim is a number as its document has it, so that 19.90 is passed on as 19.90.
// Expressions never see one: it is only ever their result.
type verbatim struct{ decimal }

// present unwraps an optional. It returns nil for one without a value.
func present(v Value) Value {
	for {
		optional, ok := v.(*types.Optional)
		if !ok {
			return v
		}
		if !optional.HasValue() {
			return nil
		}
		v = optional.GetValue()
	}
}

// IsNothing reports whether a result is null or absent.
func IsNothing(v Value) bool { return v == nil || v == Null }

// Text writes a string, number, boolean, time or duration. The error says what else it is.
func Text(v Value) (string, error) {
	switch v := v.(type) {
	case nil:
		return "", plainError("it is missing")
	case types.String:
		return string(v), nil
	case verbatim:
		return string(v.decimal), nil
	case types.Bool, types.Duration:
		return string(v.ConvertToType(types.StringType).(types.String)), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case types.Bytes:
		return "", plainError("it is bytes, not text: use string() or base64.encode()")
	case types.Null:
		return "", plainError("it is null")
	}
	if text, ok := numberText(v); ok {
		return text, nil
	}
	return "", plainError(fmt.Sprintf("it is a %s that cannot be written as text", v.Type().TypeName()))
}

// AppendJSON writes a value. Bytes become base64, and what is absent becomes null.
func AppendJSON(out []byte, v Value) (_ []byte, err error) {
	if len(out) > MaxOutputBytes {
		return nil, ErrTooLarge
	}
	switch v := present(v).(type) {
	case nil, types.Null:
		return append(out, "null"...), nil
	case types.String:
		return AppendQuoted(out, string(v)), nil
	case types.Bytes:
		return AppendQuoted(out, base64.StdEncoding.EncodeToString(v)), nil
	case types.Timestamp, types.Duration:
		text, err := Text(v)
		return AppendQuoted(out, text), err
	case *array:
		return append(out, v.raw...), nil
	case *Object:
		if v.Partial != "" {
			return nil, plainError(v.Partial)
		}
		if v.raw != "" {
			return append(out, strings.TrimSpace(v.raw)...), nil
		}
		return appendMembers(out, v.members)
	case *types.Err:
		return nil, v
	case traits.Lister:
		return appendList(out, v)
	case traits.Mapper:
		return appendMap(out, v)
	default:
		text, err := Text(v)
		return append(out, text...), err
	}
}

func appendList(out []byte, list traits.Lister) (_ []byte, err error) {
	out = append(out, '[')
	for i := range list.Size().(types.Int) {
		if i > 0 {
			out = append(out, ',')
		}
		out, err = AppendJSON(out, list.Get(i))
		if err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

// appendMap sorts the members, for CEL's maps have no order and a retry must send the same bytes.
func appendMap(out []byte, m traits.Mapper) ([]byte, error) {
	var members []member
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		name, err := Text(key)
		if err != nil {
			return nil, err
		}
		if value := present(m.Get(key)); value != nil {
			members = append(members, member{name: name, value: value})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	return appendMembers(out, members)
}

func appendMembers(out []byte, members []member) (_ []byte, err error) {
	out = append(out, '{')
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(AppendQuoted(out, m.name), ':')
		if m.raw != "" {
			out = append(out, m.raw...)
			continue
		}
		out, err = AppendJSON(out, m.value)
		if err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// AppendQuoted writes text as a JSON string.
func AppendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r < ' ':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// Items returns the elements of a list, or an error if there are more than limit.
func Items(v Value, limit int) ([]Value, error) {
	list, ok := v.(traits.Lister)
	if !ok {
		return nil, plainError(fmt.Sprintf("it is of type %s, not a list", v.Type().TypeName()))
	}
	size := int(list.Size().(types.Int))
	if size > limit {
		return nil, plainError(fmt.Sprintf("it has %d items, and the limit is %d", size, limit))
	}
	items := make([]Value, size)
	for i := range items {
		items[i] = list.Get(types.Int(i))
	}
	return items, nil
}

// IsList reports whether [Items] takes the value.
func IsList(v Value) bool {
	_, ok := v.(traits.Lister)
	return ok
}
