package contract

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// The contract's headers.
const (
	HeaderMessageID      = "x-bip-message-id"
	HeaderCorrelationID  = "x-bip-correlation-id"
	HeaderContentType    = "x-bip-content-type"
	HeaderSourceSystem   = "x-bip-source-system"
	HeaderTargetSystem   = "x-bip-target-system"
	HeaderAttempt        = "x-bip-attempt"
	HeaderSchemaVersion  = "x-bip-schema-version"
	HeaderReplay         = "x-bip-replay"
	HeaderRedoSteps      = "x-bip-redo-steps"
	HeaderError          = "x-bip-error"
	HeaderDLQAt          = "x-bip-dlq-at"
	HeaderIdempotencyKey = "x-bip-idempotency-key"
)

// Headers that Waybill adds to the contract's.
const (
	// HeaderEventType names the event that a record carries.
	HeaderEventType = "x-waybill-event-type"

	// These say where a dead letter was consumed.
	HeaderDLQIntegration = "x-waybill-integration"
	HeaderDLQTopic       = "x-waybill-topic"
	HeaderDLQPartition   = "x-waybill-partition"
	HeaderDLQOffset      = "x-waybill-offset"
	// HeaderDLQValueOmitted flags a dead letter that was too large to carry its
	// value, and says where the payload is.
	HeaderDLQValueOmitted = "x-waybill-value-omitted"
)

const (
	headerPlainContentType = "content-type"
	headerCloudEventsType  = "ce_type"
)

// Header is one Kafka record header. A nil Value is a null one.
type Header struct {
	Key   string
	Value []byte
}

// Headers are a record's headers in their order. A name may repeat.
type Headers []Header

// Get returns the value of the last header of that name, in any letter case
// (HDR-1), or nil.
func (h Headers) Get(name string) []byte {
	for i := len(h) - 1; i >= 0; i-- {
		if sameName(h[i].Key, name) {
			return h[i].Value
		}
	}
	return nil
}

// Text returns the header as text, or "" when it is absent or blank.
func (h Headers) Text(name string) string {
	text := decodeText(h.Get(name))
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return text
}

// EventType returns the event type from Waybill's header or, failing that,
// from CloudEvents' ce_type, without surrounding white space.
func (h Headers) EventType() string {
	if name := h.Text(HeaderEventType); name != "" {
		return strings.TrimSpace(name)
	}
	return strings.TrimSpace(h.Text(headerCloudEventsType))
}

// Without returns a copy that lacks every header of the given names.
func (h Headers) Without(names ...string) Headers {
	var kept Headers
	for _, header := range h {
		if !hasName(names, header.Key) {
			kept = append(kept, header)
		}
	}
	return kept
}

// With returns h followed by one more header, as append does.
func (h Headers) With(name, value string) Headers {
	return append(h, Header{Key: name, Value: []byte(value)})
}

// sameName compares lengths first, which is quick and keeps Unicode's case
// folding from matching a name that only looks like ours.
func sameName(a, b string) bool {
	return len(a) == len(b) && (a == b || strings.EqualFold(a, b))
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return sameName(n, name) })
}

// decodeText gives each stray byte its own U+FFFD, as the other adapters do
// (BAD-1), so that all of them derive one id from one header.
func decodeText(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	return string([]rune(string(b)))
}
