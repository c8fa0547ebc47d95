package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// Arithmetic on a number takes time that grows with its digits, those that an exponent adds included.
const (
	maxDigits         = 1000
	maxExponentDigits = 3
)

// ParseJSON reads one document, with its numbers as [json.Number].
func ParseJSON(document []byte) (any, error) {
	if err := CheckLimits(document); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, Faultf("is not valid JSON at byte %d", syntax.Offset)
	}
	if err != nil {
		return nil, Faultf("is not valid JSON: it ends too soon")
	}
	if end := decoder.InputOffset(); len(bytes.Trim(document[end:], " \t\r\n")) > 0 {
		return nil, Faultf("is not valid JSON at byte %d", end+1)
	}
	return value, nil
}

// CheckLimits refuses JSON that is not UTF-8, is nested too deeply, or has a number of absurd size.
func CheckLimits(document []byte) error {
	if !utf8.Valid(document) {
		return Faultf("is not UTF-8 text")
	}
	depth, digits, digitLimit := 0, 0, maxDigits
	for i := 0; i < len(document); i++ {
		c := document[i]
		switch {
		case c >= '0' && c <= '9':
			digits++
			if digits > digitLimit {
				return Faultf("has a number with too many digits at byte %d", i)
			}
			continue
		case c == '+' || c == '-':
			continue
		case c == 'e' || c == 'E':
			digits, digitLimit = 0, maxExponentDigits
			continue
		case c == '"':
			i = endOfString(document, i)
		case c == '{' || c == '[':
			depth++
			if depth > MaxDepth {
				return Faultf("is nested more than %d levels deep", MaxDepth)
			}
		case c == '}' || c == ']':
			depth--
		}
		digits, digitLimit = 0, maxDigits
	}
	return nil
}

// endOfString returns the place of the quote that closes the one at start.
func endOfString(document []byte, start int) int {
	i := start + 1
	for ; i < len(document) && document[i] != '"'; i++ {
		if document[i] == '\\' {
			i++
		}
	}
	return i
}

// AppendString appends text in JSON's quotes. Unlike encoding/json it leaves <, > and & readable.
func AppendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// AppendName starts a member of the object that out ends within.
func AppendName(out []byte, name string) []byte {
	return append(AppendString(AppendComma(out), name), ':')
}

// AppendComma appends a comma, unless out ends with the start of an object or a list.
func AppendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}
