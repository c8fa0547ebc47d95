// Package delivery is what happens to one message between its turn and its
// outcome: the handler's tries, their steps, and the verdict on each. It does no
// I/O of its own, so the engine and adaptertest run the very same rules.
//
// What came of a message is said in four forms, one after the other. A handler's error
// may hold a [Signal]. A try ends in a [Result]. The retry policy makes that a [Verdict],
// which says what is to be done. The journal is given that as a model.Outcome.
package delivery

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-go/waybill/contract"
)

// Plan is how an integration handles its messages.
type Plan struct {
	Integration string
	// Group is the consumer group, for spans.
	Group string
	// Filter reports whether a record is for this integration. It may be nil, and must not panic.
	Filter func(*contract.Record) bool
	// Route must not panic, and waits for a look-up only while ctx lasts. polled means that the
	// record comes from the topic, and not from the journal.
	Route  func(ctx context.Context, r *contract.Record, polled bool) Route
	Handle func(context.Context, *Try) error
	// Retry gives the tries allowed, and the wait after a failure that followed
	// spent tries. The failure is nil when only the first is wanted.
	Retry func(eventType string, failure error, spent int) (maxTries int, wait time.Duration)
	// Publish sends the record of a step, and waits out an outage while ctx lasts.
	Publish func(context.Context, contract.Record) error
	// Ledger is false with the noop store (STP-14).
	Ledger bool
	// Redo is false when replay is disabled (CFG-17).
	Redo             bool
	FilterDuplicates bool
	HoldKey          bool
	// LargestBatch is the most messages that a call of the handler can have.
	LargestBatch int

	Logger *slog.Logger
	// These may be nil, and must not panic. OnDeadLetter must not take long.
	Notify       func(Event)
	OnDeadLetter func(*Delivery, error)
	// Intercept lets a test fail a step in place of calling it.
	Intercept func(step string) error

	tracer trace.Tracer

	tagWarnings, errorBodyWarnings warnings
}

// Trace turns tracing on, unless the provider is nil.
func (p *Plan) Trace(provider trace.TracerProvider) {
	if provider != nil {
		p.tracer = provider.Tracer("github.com/waybill-go/waybill")
	}
}

// EventKind is a point in a message's life that observers are told of.
type EventKind string

// The kinds of event.
const (
	EventReceived     EventKind = "received"
	EventCompleted    EventKind = "completed"
	EventFailed       EventKind = "failed"
	EventDeadLettered EventKind = "dead-lettered"
	EventKeyHeld      EventKind = "key-held"
)

// Event is what an observer is told. It holds no part of the record's value.
type Event struct {
	Kind      EventKind
	Envelope  contract.Envelope
	Position  contract.Position
	EventType string
	Tries     int
	Text      string
}

// Carrier lets a public type hold a Plan, by embedding it, without exporting it.
type Carrier struct{ plan *Plan }

// Carry wraps a plan.
func Carry(plan *Plan) Carrier { return Carrier{plan} }

func (c Carrier) carried() *Plan { return c.plan }

// PlanOf returns the plan of a value that embeds a [Carrier].
func PlanOf(c interface{ carried() *Plan }) *Plan { return c.carried() }
