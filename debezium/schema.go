package debezium

import (
	"encoding/json"
	"errors"
	"sync"
	"time"
)

// kind is what a column's value stands for.
type kind int

const (
	kindPlain           kind = iota // the JSON value itself
	kindBytes                       // in base64
	kindDecimal                     // a two's complement integer in base64, to be scaled
	kindDecimalText                 // digits
	kindVariableDecimal             // an object with a scale and the integer
	kindDate                        // days since 1970
	kindTimestamp                   // units since 1970, or RFC 3339
	kindDuration                    // units, since midnight for a time of day
	kindJSON                        // a document in a string
)

// schema is what this package needs of a Connect or Avro schema.
type schema struct {
	kind   kind
	scale  int           // of a decimal
	unit   time.Duration // of a timestamp or a duration
	items  *schema
	fields map[string]*schema
	// tagged says that the unit is from a field's tag, where it serves for durations too.
	tagged bool
}

// logicalTypes are by Connect's name for the type. Any other type is plain.
var logicalTypes = map[string]schema{
	"org.apache.kafka.connect.data.Decimal":   {kind: kindDecimal},
	"org.apache.kafka.connect.data.Date":      {kind: kindDate},
	"org.apache.kafka.connect.data.Time":      {kind: kindDuration, unit: time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {kind: kindTimestamp, unit: time.Millisecond},
	"io.debezium.data.VariableScaleDecimal":   {kind: kindVariableDecimal},
	"io.debezium.data.Json":                   {kind: kindJSON},
	"io.debezium.time.Date":                   {kind: kindDate},
	"io.debezium.time.IsoDate":                {kind: kindDate},
	"io.debezium.time.Timestamp":              {kind: kindTimestamp, unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {kind: kindTimestamp, unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {kind: kindTimestamp, unit: time.Nanosecond},
	"io.debezium.time.ZonedTimestamp":         {kind: kindTimestamp},
	"io.debezium.time.IsoTimestamp":           {kind: kindTimestamp},
	"io.debezium.time.Time":                   {kind: kindDuration, unit: time.Millisecond},
	"io.debezium.time.MicroTime":              {kind: kindDuration, unit: time.Microsecond},
	"io.debezium.time.NanoTime":               {kind: kindDuration, unit: time.Nanosecond},
	"io.debezium.time.IsoTime":                {kind: kindDuration},
	"io.debezium.time.MicroDuration":          {kind: kindDuration, unit: time.Microsecond},
	"io.debezium.time.NanoDuration":           {kind: kindDuration, unit: time.Nanosecond},
}

// field returns nil if there is no schema, or it has no such field.
func (s *schema) field(name string) *schema {
	if s == nil {
		return nil
	}
	return s.fields[name]
}

// element returns the schema of an array's items. One that a tag gave applies to each item.
func (s *schema) element() *schema {
	if s != nil && s.items != nil {
		return s.items
	}
	return s
}

// connectSchema is the schema in the wrapper of Connect's JsonConverter.
type connectSchema struct {
	Type, Name, Field string
	Parameters        struct{ Scale *json.Number }
	Items             *connectSchema
	Fields            []connectSchema
}

func parseConnect(text []byte) (*schema, error) {
	var parsed *connectSchema
	if json.Unmarshal(text, &parsed) != nil {
		return nil, errors.New(`the field "schema" is not a Connect schema`)
	}
	return parsed.convert()
}

func (c *connectSchema) convert() (*schema, error) {
	if c == nil {
		return nil, nil
	}
	s, logical := logicalTypes[c.Name]
	switch {
	case s.kind == kindDecimal:
		if c.Parameters.Scale == nil || json.Unmarshal([]byte(*c.Parameters.Scale), &s.scale) != nil {
			return nil, errors.New(`the field "schema" has a decimal without a scale`)
		}
	case !logical && c.Type == "bytes":
		s.kind = kindBytes
	}
	var err error
	s.items, err = c.Items.convert()
	s.fields = make(map[string]*schema, len(c.Fields))
	for i := 0; i < len(c.Fields) && err == nil; i++ {
		s.fields[c.Fields[i].Field], err = c.Fields[i].convert()
	}
	return &s, err
}

var (
	connectSchemas = schemaCache{parse: parseConnect}
	avroSchemas    = schemaCache{parse: parseAvro}
)

// maxCachedBytes bounds the schema text in a cache, which starts again when it is full.
const maxCachedBytes = 4 << 20

// schemaCache spares each record the parsing of a schema several times its size.
type schemaCache struct {
	parse func([]byte) (*schema, error)

	mu     sync.Mutex
	byText map[string]*schema
	bytes  int
}

func (c *schemaCache) get(text []byte) (*schema, error) {
	c.mu.Lock()
	s, found := c.byText[string(text)]
	c.mu.Unlock()
	if found {
		return s, nil
	}
	s, err := c.parse(text)
	if err != nil || len(text) > maxCachedBytes {
		return s, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byText == nil || c.bytes+len(text) > maxCachedBytes {
		c.byText = map[string]*schema{}
		c.bytes = 0
	}
	c.byText[string(text)] = s
	c.bytes += len(text)
	return s, nil
}
