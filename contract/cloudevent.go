package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// CloudEvent is a record in either mode of the CloudEvents Kafka binding.
type CloudEvent struct {
	ID, Source, Type string
	// Attributes has all that are set, the three above and extensions included, by their
	// lower-case names and in their text form.
	Attributes map[string]string
	// Data is nil if the event has none.
	Data []byte
	// Structured means that the record's value is the whole event. Otherwise it is only the data.
	Structured bool
}

const (
	cloudEventsPrefix     = "ce_"
	headerCloudEventsSpec = "ce_specversion"
	structuredContentType = "application/cloudevents+json"
)

// IsCloudEvent reports whether the headers say that their record is a CloudEvent.
func (h Headers) IsCloudEvent() bool {
	return h.IsStructuredCloudEvent() || len(h.Get(headerCloudEventsSpec)) > 0
}

// IsStructuredCloudEvent reports whether the headers say that their record's value is a whole CloudEvent in JSON.
func (h Headers) IsStructuredCloudEvent() bool {
	return isStructured(h.Get(headerPlainContentType)) || isStructured(h.Get(HeaderContentType))
}

func isStructured(contentType []byte) bool {
	if len(contentType) < len(structuredContentType) {
		return false
	}
	mediaType, _, _ := bytes.Cut(contentType, []byte(";"))
	return bytes.EqualFold(bytes.TrimSpace(mediaType), []byte(structuredContentType))
}

// ReadCloudEvent returns nil for a record that is no CloudEvent. It fails for a value that
// the content type calls one, and that cannot be read as one. The error quotes no value.
func ReadCloudEvent(headers Headers, value []byte) (*CloudEvent, error) {
	if !headers.IsCloudEvent() {
		return nil, nil
	}
	e := &CloudEvent{Data: value}
	switch {
	case value != nil && headers.IsStructuredCloudEvent():
		if err := e.readStructured(value); err != nil {
			return nil, fmt.Errorf("its content type is that of a CloudEvent, but %w", err)
		}
	case len(headers.Get(headerCloudEventsSpec)) > 0:
		e.readBinary(headers)
	default:
		return nil, nil
	}
	if len(e.Data) == 0 {
		e.Data = nil
	}
	e.ID, e.Source, e.Type = e.Attributes["id"], e.Attributes["source"], strings.Clone(e.Attributes["type"]) // or a waiting message would keep a copy of the value
	return e, nil
}

func (e *CloudEvent) readBinary(headers Headers) {
	e.Attributes = map[string]string{}
	for _, h := range headers {
		name, found := strings.CutPrefix(strings.ToLower(h.Key), cloudEventsPrefix)
		if found && name != "" && len(h.Value) > 0 {
			e.Attributes[name] = decodeText(h.Value)
		}
	}
	if contentType := headers.Text(headerPlainContentType); contentType != "" {
		e.Attributes["datacontenttype"] = contentType
	}
}

// maxAttributes keeps a value that is all members from taking many times its size in memory.
const maxAttributes = 1000

func (e *CloudEvent) readStructured(value []byte) error {
	value = bytes.TrimPrefix(value, []byte("\uFEFF"))
	if !utf8.Valid(value) || !json.Valid(value) || bytes.TrimSpace(value)[0] != '{' {
		return errors.New("it is not a JSON object in UTF-8, or is nested too deeply")
	}
	*e = CloudEvent{Structured: true, Attributes: map[string]string{}}
	var data, encoded gjson.Result
	count := 0
	for name, member := range gjson.ParseBytes(value).ForEach {
		count++
		switch {
		case count > maxAttributes:
			return fmt.Errorf("it has more than %d attributes", maxAttributes)
		case member.Type == gjson.Null:
		case name.Str == "data":
			data = member
		case name.Str == "data_base64":
			encoded = member
		default:
			e.Attributes[strings.ToLower(name.Str)] = jsonText(member)
		}
	}
	required := []string{"specversion", "id", "source", "type"}
	if i := slices.IndexFunc(required, func(name string) bool { return e.Attributes[name] == "" }); i >= 0 {
		return fmt.Errorf("it lacks the attribute %q", required[i])
	}
	switch {
	case encoded.Exists() && data.Exists():
		return errors.New(`it has both "data" and "data_base64"`)
	case encoded.Exists():
		if encoded.Type != gjson.String || json.Unmarshal([]byte(encoded.Raw), &e.Data) != nil {
			return errors.New(`its "data_base64" is not Base64`)
		}
	case isJSONType(e.Attributes["datacontenttype"]):
		e.Data = []byte(data.Raw)
	default:
		e.Data = []byte(jsonText(data))
	}
	return nil
}

// jsonText returns the text of a JSON string, and any other value as it is written.
func jsonText(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// isJSONType is true for no content type too, as the JSON event format says.
func isJSONType(contentType string) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	return mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// EventType is [Headers.EventType], or else the type of a structured CloudEvent.
func (r *Record) EventType() string {
	named := r.Headers.EventType()
	if named != "" || !r.Headers.IsStructuredCloudEvent() {
		return named
	}
	event, _ := ReadCloudEvent(r.Headers, r.Value) // one that cannot be read has no type
	if event == nil {
		return ""
	}
	return strings.TrimSpace(event.Type)
}

const cloudEventIDPrefix = "ce~"

// idParts keeps source and id apart. It spares the id a colon too, which would cost the journal more reads (STP-15).
var idParts = strings.NewReplacer("%", "%25", "~", "%7E", ":", "%3A", "\x00", "%00")

// MessageID returns ce~SOURCE~ID, or a digest of that if it is too long. It is "" if the event lacks either.
func (e *CloudEvent) MessageID() string {
	if e.Source == "" || e.ID == "" {
		return ""
	}
	id := cloudEventIDPrefix + idParts.Replace(e.Source) + "~" + idParts.Replace(e.ID)
	if len(id) > MaxEnvelopeValueBytes {
		return cloudEventIDPrefix + nameID("cloud-event", id)
	}
	return id
}

// IsCloudEventID reports whether a message id comes from [CloudEvent.MessageID].
func IsCloudEventID(id string) bool { return strings.HasPrefix(id, cloudEventIDPrefix) }

// Substance returns what two payloads under one id must share to be the same message. For a
// CloudEvent that is its data, in whichever mode and with whatever white space in its JSON.
func Substance(messageID string, payload []byte) []byte {
	if !IsCloudEventID(messageID) {
		return payload
	}
	var event CloudEvent
	if bytes.Contains(payload, []byte("specversion")) && event.readStructured(payload) == nil {
		payload = event.Data
	}
	var compact bytes.Buffer
	if json.Compact(&compact, payload) != nil {
		return payload
	}
	return compact.Bytes()
}
