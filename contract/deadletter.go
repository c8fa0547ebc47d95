package contract

import (
	"slices"
	"strconv"
	"time"
)

// deadLetterHeaders say why and where a record was dead-lettered. They are replaced each time, so a
// record that fails many times does not grow.
var deadLetterHeaders = []string{
	HeaderError, HeaderDLQAt, HeaderRedoSteps,
	HeaderDLQIntegration, HeaderDLQTopic, HeaderDLQPartition, HeaderDLQOffset, HeaderDLQValueOmitted,
}

var identityHeaders = []string{
	HeaderMessageID, HeaderCorrelationID, HeaderContentType, HeaderSourceSystem, HeaderTargetSystem,
}

var replacedOnDeadLetter = slices.Concat(deadLetterHeaders, identityHeaders)

// DeadLetter is a message that an integration gave up on.
type DeadLetter struct {
	Integration string
	Envelope    Envelope
	Consumed    *Record
	// Error has been through [ErrorText].
	Error string
	At    time.Time
}

// Record returns what goes to the DLQ (DLQ-2 to DLQ-4): the consumed value
// under the message id, with the consumed headers masked (MSK-2).
func (d DeadLetter) Record() Record {
	headers := d.Consumed.Headers.Without(replacedOnDeadLetter...)
	for i, h := range headers {
		switch text := string(h.Value); {
		case CredentialName(h.Key):
			headers[i].Value = []byte(Mask)
		case MaskText(text) != text:
			headers[i].Value = []byte(MaskText(text))
		}
	}
	return Record{Key: []byte(d.Envelope.MessageID), Value: d.Consumed.Value, Headers: d.describe(headers)}
}

// Stub returns the record that stands in for one that the DLQ cannot or may not
// hold. It has no value and only our own headers, one of which says where the payload is.
func (d DeadLetter) Stub(payloadAt string) Record {
	headers := d.describe(nil).
		With(HeaderAttempt, strconv.Itoa(int(d.Envelope.Attempt))).
		With(HeaderDLQValueOmitted, payloadAt)
	return Record{Key: []byte(d.Envelope.MessageID), Headers: headers}
}

func (d DeadLetter) describe(h Headers) Headers {
	return d.Envelope.identity(h).
		With(HeaderError, d.Error).
		With(HeaderDLQAt, d.At.UTC().Format(time.RFC3339Nano)).
		With(HeaderDLQIntegration, d.Integration).
		With(HeaderDLQTopic, d.Consumed.Topic).
		With(HeaderDLQPartition, strconv.Itoa(int(d.Consumed.Partition))).
		With(HeaderDLQOffset, strconv.FormatInt(d.Consumed.Offset, 10))
}
