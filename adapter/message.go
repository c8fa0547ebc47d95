package adapter

import (
	"context"
	"log/slog"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// Handler handles messages. It is called from many goroutines, but for one key
// only one call at a time, in offset order.
//
// Returning nil completes the message. Any other error, or a panic, fails the
// try: it is repeated as the retry policy says, and then the message is
// dead-lettered. The error's text is journalled, so keep payloads out of it.
//
// ctx ends at the handler timeout, and when a stop or a rebalance can wait no
// longer. The latter uses up no try.
type Handler interface {
	Handle(ctx context.Context, m *Message) error
}

// HandlerFunc makes a function a [Handler].
type HandlerFunc func(ctx context.Context, m *Message) error

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, m *Message) error { return f(ctx, m) }

// Middleware wraps a handler. It runs on every try.
type Middleware func(next Handler) Handler

// Message is one try of a record. It is the handler's own copy: changing it
// changes nothing that is journalled, dead-lettered or tried again.
type Message struct {
	// ID is the x-bip-message-id header or, without one, a CloudEvent's source and id, or an id derived from the record.
	ID string
	// CorrelationID falls back to the key, and then to ID.
	CorrelationID string
	// Type is the event type, or empty.
	Type         string
	ContentType  string
	SourceSystem string
	TargetSystem string
	// SchemaVersion is the producer's number for the payload's shape.
	SchemaVersion int
	// Attempt starts at 1 and rises with each resend. Try counts the calls within it.
	Attempt, Try int

	// CloudEvent is nil unless the record is one.
	CloudEvent *contract.CloudEvent

	// Key and Payload are nil where the record's are null. An encrypted payload has been opened.
	Key, Payload []byte
	Headers      contract.Headers
	Position     contract.Position
	Timestamp    time.Time

	// Environment and Tenant are the integration's APP_ENVIRONMENT and APP_TENANT.
	Environment, Tenant string

	adapter  *Adapter
	route    *Route // nil until a Router has found one
	delivery *delivery.Delivery
	try      *delivery.Try // nil outside a handler
	// envelopeErr is why a payload that claims to be a CloudEvent is none.
	envelopeErr error
}

// Logger returns a logger whose lines carry the message id, attempt and position.
func (m *Message) Logger() *slog.Logger { return m.delivery.Logger() }

// newMessage returns an error, and a Message without a payload, if that cannot be opened.
func (a *Adapter) newMessage(d *delivery.Delivery, try *delivery.Try) (*Message, error) {
	e := &d.Envelope
	m := &Message{
		ID: e.MessageID, CorrelationID: e.CorrelationID, Type: d.Route.EventType,
		ContentType: e.ContentType, SourceSystem: e.SourceSystem, TargetSystem: e.TargetSystem,
		SchemaVersion: int(e.SchemaVersion), Attempt: int(e.Attempt), Try: d.TriesUsed,
		Position: d.Record.Position, Timestamp: d.Record.Timestamp,
		Environment: a.config.Environment, Tenant: a.config.Tenant,
		adapter: a, delivery: d, try: try,
	}
	if try != nil {
		m.Try++
	}
	own := d.Record.Clone()
	payload, err := a.open(e.MessageID, own.Value, d.Resend() != nil || d.Conflict != nil)
	m.Key, m.Payload, m.Headers = own.Key, payload, own.Headers
	m.CloudEvent, m.envelopeErr = contract.ReadCloudEvent(m.Headers, m.Payload)
	return m, err
}
