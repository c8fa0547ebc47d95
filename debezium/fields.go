package debezium

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
)

// field is a field of a row type.
type field struct {
	index []int
	// column is the json tag's name, or else the field's. folded is that by fold.
	column, folded string
	optional       bool
	// tagged is the encoding that the tag gives, or nil.
	tagged *schema
}

// taggedEncodings are the words of a debezium tag, apart from optional and scale=N.
var taggedEncodings = map[string]*schema{
	"date":   {kind: kindDate},
	"millis": {kind: kindTimestamp, unit: time.Millisecond, tagged: true},
	"micros": {kind: kindTimestamp, unit: time.Microsecond, tagged: true},
	"nanos":  {kind: kindTimestamp, unit: time.Nanosecond, tagged: true},
	"text":   {kind: kindPlain},
	"json":   {kind: kindJSON},
}

// knownFields remembers the answers of fieldsOf.
var knownFields sync.Map

func fieldsOf(row reflect.Type) ([]field, error) {
	if known, ok := knownFields.Load(row); ok {
		return known.([]field), nil
	}
	if row.Kind() != reflect.Struct {
		return nil, fmt.Errorf("the row type %s is neither a struct nor a map by column name", row)
	}
	var fields []field
	for _, declared := range reflect.VisibleFields(row) {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		if declared.Anonymous && declared.Type.Kind() == reflect.Pointer {
			return nil, fmt.Errorf("the row type %s embeds a pointer: embed the struct itself", row)
		}
		if !declared.IsExported() || name == "-" || declared.Anonymous && declared.Type.Kind() == reflect.Struct {
			continue
		}
		if name == "" {
			name = declared.Name
		}
		f := field{index: declared.Index, column: name, folded: fold(name)}
		if err := f.readTag(declared.Tag.Get("debezium")); err != nil {
			return nil, fmt.Errorf("the debezium tag of %s.%s %w", row, declared.Name, err)
		}
		fields = append(fields, f)
	}
	knownFields.Store(row, fields)
	return fields, nil
}

func (f *field) readTag(tag string) error {
	for word := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(tag, " ", "")), ",") {
		digits, isScale := strings.CutPrefix(word, "scale=")
		scale, err := strconv.Atoi(digits)
		switch {
		case word == "":
		case word == "optional":
			f.optional = true
		case f.tagged != nil:
			return fmt.Errorf("has %q after another encoding", word)
		case isScale && err == nil:
			f.tagged = &schema{kind: kindDecimal, scale: scale}
		case taggedEncodings[word] != nil:
			f.tagged = taggedEncodings[word]
		default:
			return fmt.Errorf("has %q, which is none of optional, date, millis, micros, nanos, scale=N, text and json", word)
		}
	}
	return nil
}

// fold makes PlacedAt and placed_at the same.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
