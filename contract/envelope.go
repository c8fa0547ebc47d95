package contract

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxEnvelopeValueBytes limits each text value of the envelope (BAD-2).
const MaxEnvelopeValueBytes = 1024

// MaxEventTypeBytes keeps an event type storable and fit for an index.
const MaxEventTypeBytes = 512

// What an envelope holds when the record does not say (HDR-4, HDR-5).
const (
	DefaultContentType  = "application/octet-stream"
	DefaultSourceSystem = "unknown"
)

// Envelope is what a record's headers say about it, with the contract's
// fallbacks filled in.
type Envelope struct {
	MessageID     string
	CorrelationID string
	ContentType   string
	SourceSystem  string
	TargetSystem  string
	// Attempt starts at 1. Only a resend raises it (RTY-2).
	Attempt int32
	// SchemaVersion is the producer's own number (HDR-8).
	SchemaVersion int32
	// Replay and RedoSteps are the record's claims. They count only once an
	// audit row confirms them (STP-8).
	Replay    bool
	RedoSteps []string
}

// RefusedError reports a record whose envelope the store cannot hold. Its text
// never includes the offending value (BAD-6).
type RefusedError struct {
	Position Position
	Problems []string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("The Message Store cannot hold the record's envelope: %s; the handler did not run (record %s)",
		strings.Join(e.Problems, ", "), e.Position)
}

// ReadEnvelope resolves a record's envelope (HDR-1 to HDR-11). With a
// [*RefusedError] the envelope is still usable: each refused value is replaced
// by its fallback, and a refused id by [PositionID].
func ReadEnvelope(integration string, r *Record) (Envelope, error) {
	read := envelopeReader{headers: r.Headers}
	e := Envelope{
		MessageID:     read.text(HeaderMessageID),
		Attempt:       max(1, number(r.Headers.Get(HeaderAttempt))),
		SchemaVersion: number(r.Headers.Get(HeaderSchemaVersion)),
		Replay:        r.Headers.IsReplay(),
		RedoSteps:     redoSteps(r.Headers.Get(HeaderRedoSteps)),
	}
	switch {
	case len(read.problems) > 0:
		e.MessageID = PositionID(integration, r.Position)
	case e.MessageID == "":
		e.MessageID = DerivedID(integration, r)
	}
	e.CorrelationID = read.text(HeaderCorrelationID)
	if e.CorrelationID == "" {
		e.CorrelationID = correlationFromKey(r.Key, e.MessageID)
	}
	e.ContentType = read.text(HeaderContentType)
	if e.ContentType == "" {
		e.ContentType = cmp.Or(read.text(headerPlainContentType), DefaultContentType)
	}
	e.SourceSystem = cmp.Or(read.text(HeaderSourceSystem), DefaultSourceSystem)
	e.TargetSystem = cmp.Or(read.text(HeaderTargetSystem), integration)
	if len(read.problems) > 0 {
		return e, &RefusedError{Position: r.Position, Problems: read.problems}
	}
	return e, nil
}

// IsReplay reports whether the headers claim that their record is a resend.
func (h Headers) IsReplay() bool {
	return bytes.EqualFold(bytes.TrimSpace(h.Get(HeaderReplay)), []byte("true"))
}

// Headers returns the headers that state the envelope, without its claims to
// be a resend.
func (e Envelope) Headers() Headers {
	return e.identity(nil).
		With(HeaderAttempt, strconv.Itoa(int(e.Attempt))).
		With(HeaderSchemaVersion, strconv.Itoa(int(e.SchemaVersion)))
}

// identity appends the envelope's text values to h.
func (e Envelope) identity(h Headers) Headers {
	return h.With(HeaderMessageID, withinLimit(e.MessageID)).
		With(HeaderCorrelationID, withinLimit(e.CorrelationID)).
		With(HeaderContentType, withinLimit(e.ContentType)).
		With(HeaderSourceSystem, withinLimit(e.SourceSystem)).
		With(HeaderTargetSystem, withinLimit(e.TargetSystem))
}

// withinLimit keeps a header value within the size limit. Decoding turns each invalid byte into the
// three bytes of U+FFFD (BAD-1), which can push a valid value over it. Writing an invalid byte again
// restores the size, and every adapter decodes it to the same text.
func withinLimit(text string) string {
	if len(text) <= MaxEnvelopeValueBytes {
		return text
	}
	return strings.ReplaceAll(text, "\uFFFD", "\xff")
}

type envelopeReader struct {
	headers  Headers
	problems []string
}

func (r *envelopeReader) text(name string) string {
	switch raw := r.headers.Get(name); {
	case len(raw) == 0:
	case bytes.IndexByte(raw, 0) >= 0:
		r.problems = append(r.problems, name+" contains a NUL byte")
	case len(raw) > MaxEnvelopeValueBytes:
		r.problems = append(r.problems,
			fmt.Sprintf("%s is %d bytes, over the %d-byte limit", name, len(raw), MaxEnvelopeValueBytes))
	default:
		return r.headers.Text(name)
	}
	return ""
}

// correlationFromKey never refuses a record: keys are bytes, and one that is
// not storable text is passed over.
func correlationFromKey(key []byte, messageID string) string {
	if key == nil || len(key) > MaxEnvelopeValueBytes || !utf8.Valid(key) || bytes.IndexByte(key, 0) >= 0 {
		return messageID
	}
	return string(key)
}

// number reads an HDR-11 number, and gives 1 for anything else.
func number(raw []byte) int32 {
	if len(raw) == 0 {
		return 1
	}
	n, err := strconv.ParseInt(string(bytes.Trim(raw, " \t\n\v\f\r")), 10, 32)
	if err != nil {
		return 1
	}
	return int32(n)
}

func redoSteps(raw []byte) []string {
	if len(raw) == 0 {
		return nil
	}
	var steps []string
	if json.Unmarshal(raw, &steps) != nil {
		return nil
	}
	return steps
}
