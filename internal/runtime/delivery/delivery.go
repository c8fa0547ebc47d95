package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/journal/model"
)

// Store is what a delivery needs of the world.
type Store interface {
	// Confirm waits until it is sure that the message is still ours to handle.
	Confirm(ctx context.Context) error
	LookUpStep(ctx context.Context, key string) (model.DeliveredStep, bool, error)
	// RecordStep returns once the outcomes are durable. None is before an earlier one.
	RecordStep(...model.StepOutcome) error
	// Features says whether step results and handoffs can be stored.
	Features() model.Features
	// Tenure names this period of owning the message's partition.
	Tenure() *Tenure
}

// Shared is the live state of a message id, common to all of its deliveries in
// this process. They never run at once.
type Shared struct {
	steps     map[string]*liveStep
	completed atomic.Int32 // the highest attempt that completed
}

// liveStep is a step that was delivered in this process, and the attempt that did so.
type liveStep struct {
	model.DeliveredStep
	attempt int32
}

// Delivery is one message on its way through its tries.
type Delivery struct {
	model.Entry
	Route  Route
	Shared *Shared
	Store  Store
	Ticket brake.Ticket
	// TriesUsed counts the tries that were used up, and Steps is what they observed (STP-9).
	TriesUsed int
	Steps     []contract.StepEntry
	// FromQueue means that it was taken from a queue, and so has its rows already.
	FromQueue bool

	// unrecorded are the ledger's rows that go with the outcome. See [Try.recordsWithOutcome].
	unrecorded []model.StepOutcome

	// failedBatch is the latest of its batches that has failed as a whole, or nil.
	failedBatch *failedBatch

	plan     *Plan
	try      atomic.Pointer[Try] // the one that is running
	tags     atomic.Pointer[[]contract.Tag]
	span     trace.SpanContext // of the latest try
	maxTries int               // under the policy that last applied
}

// Init reads a record's envelope. The caller sets Shared and Store.
func (d *Delivery) Init(plan *Plan, record contract.Record, route Route) {
	d.plan, d.Record = plan, record
	d.Envelope, d.Refusal = contract.ReadEnvelope(plan.Integration, &d.Record)
	d.ID = model.ID(d.Envelope.MessageID)
	d.SetRoute(route)
}

// SetRoute replaces a route that was pending.
func (d *Delivery) SetRoute(route Route) {
	d.Route, d.EventType = route, contract.StorableText(route.EventType, contract.MaxEventTypeBytes)
}

// Reject returns the verdict that dead-letters the message without a try.
func (d *Delivery) Reject(reason error) Verdict {
	return Verdict{Kind: DeadLettered, Err: reason, Text: contract.ErrorText(reason.Error())}
}

// Decide gives the verdict on a try. A failure that the brake excuses uses up no try.
func (d *Delivery) Decide(result Result) Verdict {
	v := result.Verdict
	excuse := d.Ticket.Observe(result.Evidence)
	excused := excuse != nil
	if excused {
		v.Hold = excuse
	}
	if v.Kind == Abandoned || v.Kind == Interrupted || v.Kind == Braked || v.Kind == Snoozed || v.Kind == Deferred {
		return v
	}
	if v.Kind != Retry || !excused && !result.Delayed {
		d.TriesUsed++
	}
	switch v.Kind {
	case Completed, Discarded:
		d.Shared.completed.Store(max(d.Shared.completed.Load(), d.Envelope.Attempt))
	case Retry:
		maxTries, wait := d.plan.Retry(d.Route.EventType, v.Err, max(d.TriesUsed, 1))
		d.maxTries = maxTries
		v.Wait = cmp.Or(v.Wait, wait)
		if d.TriesUsed >= maxTries && !excused && !result.Delayed {
			v.Kind = DeadLettered
		}
	}
	if v.Kind == Retry || v.Kind == DeadLettered {
		d.Notify(EventFailed, v.Text)
	}
	if v.Kind != Retry {
		d.Ticket.Forget()
	}
	return v
}

// Outcome maps a verdict to the journal's terms. The caller adds where it waits.
func (d *Delivery) Outcome(v Verdict) *model.Outcome {
	if d.maxTries == 0 {
		d.maxTries, _ = d.plan.Retry(d.Route.EventType, nil, 1)
	}
	o := &model.Outcome{
		Entry: &d.Entry, Steps: d.Steps, Ledger: d.unrecorded, Tags: d.Tags(), Reduced: v.Reduced, FromQueue: d.FromQueue,
		Retries: max(d.TriesUsed-1, 0), MaxRetries: d.maxTries - 1,
	}
	switch v.Kind {
	case Completed:
		o.Status = contract.StatusCompleted
	case Discarded:
		o.Status, o.Disposition = contract.StatusCompleted, model.DispositionDiscarded
	case DeadLettered:
		o.Status, o.Error = contract.StatusDLQ, v.Text
	case Unsupported:
		o.Status, o.Error, o.Disposition = contract.StatusFailed, v.Text, model.DispositionUnsupported
	case Gone:
		o.Status, o.Error, o.Disposition = contract.StatusFailed, v.Text, model.DispositionGone
	case Duplicate:
		o.Disposition = model.DispositionDuplicate
		if d.Conflict != nil && !d.FromQueue && d.completedAttempt() == 0 {
			first := d.Entry
			first.ID = d.Conflict.FirstID
			o.Entry = &first
		}
	case Superseded:
		o.Disposition = model.DispositionSuperseded
	case Overtaken:
		o.Disposition = model.DispositionOvertaken
	case Retry, Braked:
		o.Status, o.Error = contract.StatusReceived, v.Text
	default:
		o.Status = contract.StatusReceived
	}
	if d.FromQueue && (v.Kind == Superseded || v.Kind == Overtaken) {
		o.Status, o.Error = contract.StatusFailed, v.Text
	}
	// A resend that gets no row would stay in flight for good.
	if resend := d.Resend(); resend != nil && resend.Withdrawn == "" && (v.Kind == Overtaken || v.Kind == Gone && !d.FromQueue) {
		o.Withdraw = v.Text
	}
	o.DispositionReason = v.Text
	return o
}

// DeadLetter describes the message for the DLQ. It continues the last try's trace.
func (d *Delivery) DeadLetter(v Verdict) contract.DeadLetter {
	consumed := d.Record
	consumed.Headers = withTrace(consumed.Headers, d.span)
	return contract.DeadLetter{
		Integration: d.plan.Integration, Envelope: d.Envelope, Consumed: &consumed, Error: v.Text, At: time.Now(),
	}
}

// Announce tells the observers of a verdict that has become durable.
func (d *Delivery) Announce(v Verdict) {
	switch v.Kind {
	case Completed, Discarded:
		d.Notify(EventCompleted, v.Text)
	case DeadLettered:
		d.Notify(EventDeadLettered, v.Text)
	case Unsupported, Gone:
		d.Notify(EventFailed, v.Text)
	}
}

// Notify tells the observers of an event.
func (d *Delivery) Notify(kind EventKind, text string) {
	if d.plan.Notify != nil {
		d.plan.Notify(Event{kind, d.Envelope, d.Record.Position, d.EventType, d.TriesUsed, text})
	}
}

// Logger returns a logger whose lines name the message.
func (d *Delivery) Logger() *slog.Logger {
	return d.plan.Logger.With("message_id", d.Envelope.MessageID, "attempt", d.Envelope.Attempt, "record", d.Record.String())
}

func isUnstorable(err error) bool {
	_, found := errors.AsType[*model.UnstorableError](err)
	return found
}
