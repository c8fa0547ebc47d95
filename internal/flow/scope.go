package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/debezium"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/flow/target"
)

// The variables of expressions.
const (
	varPayload   = "payload"
	varRaw       = "raw"
	varKey       = "key"
	varHeaders   = "headers"
	varTopic     = "topic"
	varType      = "type"
	varTimestamp = "timestamp"
	varTombstone = "tombstone"
	varEvent     = "event"
	varID        = "id"
	varSteps     = "steps"
	varItem      = "item"
	varIndex     = "index"
	varResponse  = "response"
)

var language = expr.NewLanguage(map[string]expr.Kind{
	varPayload: expr.AnyKind, varRaw: expr.BytesKind, varKey: expr.AnyKind, varHeaders: expr.HeadersKind,
	varTopic: expr.TextKind, varType: expr.TextKind, varTimestamp: expr.TimeKind, varTombstone: expr.BoolKind,
	varEvent: expr.HeadersKind, varID: expr.TextKind, varSteps: expr.ObjectKind,
	varItem: expr.AnyKind, varIndex: expr.IntKind, varResponse: expr.ObjectKind,
})

var responseFields = []string{"status", "headers", "body"}

// scope is what expressions see of one record. It decodes a part only when that is first asked for.
type scope struct {
	flow   *Flow
	ctx    context.Context
	record contract.Record
	// message is nil for the rules that run before the journal. typeRule and inFilter are theirs alone.
	message  *adapter.Message
	typeRule expr.Template
	inFilter bool

	payload, key, headers, event expr.Value
	changed                      *debezium.Change[row]

	// The rest is the state of a try.
	results  expr.Object
	item     expr.Value
	index    int
	response expr.Value
	// acted says that a step has applied.
	acted   bool
	handoff *adapter.Job
}

func (f *Flow) recordScope(r *contract.Record) *scope {
	return &scope{flow: f, ctx: context.Background(), record: *r, typeRule: f.eventType}
}

func (f *Flow) messageScope(ctx context.Context, m *adapter.Message) *scope {
	record := contract.Record{Position: m.Position, Timestamp: m.Timestamp, Key: m.Key, Value: m.Payload, Headers: m.Headers}
	return &scope{flow: f, ctx: ctx, record: record, message: m}
}

// Variable returns nil for a name that is no variable, such as that of a type.
func (s *scope) Variable(name string) expr.Value {
	switch name {
	case varPayload:
		return once(&s.payload, s.readPayload)
	case varKey:
		return once(&s.key, s.readKey)
	case varHeaders:
		return once(&s.headers, s.readHeaders)
	case varEvent:
		return once(&s.event, s.readEvent)
	case varType:
		eventType, err := s.eventType()
		if err != nil {
			return expr.Failed(err)
		}
		return expr.String(eventType)
	case varRaw:
		return expr.Native(s.record.Value)
	case varTopic:
		return expr.String(s.record.Topic)
	case varTimestamp:
		return expr.Native(s.record.Timestamp.UTC())
	case varTombstone:
		return expr.Bool(s.isTombstone())
	case varID:
		return expr.String(s.message.ID)
	case varSteps:
		return &s.results
	case varItem:
		return s.item
	case varIndex:
		return expr.Int(int64(s.index))
	case varResponse:
		return s.response
	}
	return nil
}

func once(known *expr.Value, read func() (expr.Value, error)) expr.Value {
	if *known == nil {
		v, err := read()
		if err != nil {
			v = expr.Failed(err)
		}
		*known = v
	}
	return *known
}

func (s *scope) isTombstone() bool { return s.record.Value == nil && !s.record.Headers.IsCloudEvent() }

func (s *scope) cloudEvent() (*contract.CloudEvent, error) {
	if s.message != nil && s.message.CloudEvent != nil {
		return s.message.CloudEvent, nil
	}
	return contract.ReadCloudEvent(s.record.Headers, s.record.Value)
}

func (s *scope) readPayload() (expr.Value, error) {
	if s.flow.format == spec.Debezium {
		return s.readChange()
	}
	document, err := s.payloadJSON()
	if err != nil {
		return nil, err
	}
	return expr.FromJSON(document), nil
}

func (s *scope) payloadJSON() ([]byte, error) {
	if s.message != nil {
		return s.message.JSON(s.ctx)
	}
	data := format.Data{Topic: s.record.Topic, Bytes: s.record.Value, Headers: s.record.Headers}
	if s.record.Headers.IsStructuredCloudEvent() {
		event, err := s.cloudEvent()
		if event == nil {
			return []byte("null"), err
		}
		data.Bytes = event.Data
	}
	return format.ToJSON(s.ctx, nil, data)
}

// readKey gives text, unless the key is an object or is not UTF-8.
func (s *scope) readKey() (expr.Value, error) {
	if s.flow.format == spec.Debezium {
		c, err := s.change()
		if err != nil {
			return nil, err
		}
		if c.Key != nil {
			return s.rowValue(c.Key), nil
		}
	}
	key, err := s.keyText()
	switch {
	case err != nil || key == nil:
		return expr.Null, err
	case !utf8.Valid(key):
		return expr.Native(key), nil
	case len(key) > 0 && key[0] == '{' && json.Valid(key):
		return expr.FromJSON(key), nil
	}
	return expr.String(string(key)), nil
}

// keyText decodes a key that has a schema, in the same way as the adapter does for the rules. One that
// cannot be decoded stays as it is: the bytes of a number can look like a schema's id.
func (s *scope) keyText() ([]byte, error) {
	key := format.Data{IsKey: true, Bytes: s.record.Key, Headers: s.record.Headers}
	if s.message == nil || !s.flow.readsRegistry || !format.IsFramed(key) {
		return key.Bytes, nil
	}
	document, err := s.message.KeyJSON(s.ctx)
	var text string
	switch {
	case format.IsUnavailable(err):
		return nil, err
	case err != nil:
		return key.Bytes, nil
	case json.Unmarshal(document, &text) == nil:
		return []byte(text), nil
	}
	return document, nil
}

func (s *scope) readHeaders() (expr.Value, error) {
	headers := expr.NewHeaders()
	for _, h := range s.record.Headers {
		headers.Set(h.Key, expr.String(strings.ToValidUTF8(string(h.Value), "\uFFFD")))
	}
	return headers, nil
}

// readEvent gives no attributes for a record that is no CloudEvent.
func (s *scope) readEvent() (expr.Value, error) {
	attributes := expr.NewHeaders()
	event, err := s.cloudEvent()
	if event != nil {
		for _, name := range slices.Sorted(maps.Keys(event.Attributes)) {
			attributes.Set(name, expr.String(event.Attributes[name]))
		}
	}
	return attributes, err
}

var errAnswerTooLarge = fmt.Errorf("the response's body has more than %d MiB", target.MaxAnswerBytes>>20)

// responseOf gives a body as JSON if it is that, whatever its content type says, and as text otherwise.
func responseOf(answer target.Answer) expr.Value {
	headers := expr.NewHeaders()
	for _, name := range slices.Sorted(maps.Keys(answer.Header)) {
		headers.Set(name, expr.String(strings.ToValidUTF8(strings.Join(answer.Header[name], ", "), "\uFFFD")))
	}
	text := strings.TrimPrefix(string(answer.Body), "\uFEFF")
	body, err := expr.ParseJSON([]byte(text))
	if err != nil {
		body = expr.String(strings.ToValidUTF8(text, "\uFFFD"))
	}
	if answer.TooLarge {
		body = expr.Failed(errAnswerTooLarge)
	}
	response := new(expr.Object)
	response.Set("status", expr.Int(int64(answer.Status)))
	response.Set("headers", headers)
	response.Set("body", body)
	return response
}
