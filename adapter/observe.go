package adapter

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// EventKind is a point in a message's life.
type EventKind string

// The kinds of [Event].
const (
	// EventReceived comes when the record is read, before its turn.
	EventReceived = EventKind(delivery.EventReceived)
	// EventCompleted comes once that is journalled, also for a discard.
	EventCompleted = EventKind(delivery.EventCompleted)
	// EventFailed comes for each failed try, and for an unsupported type.
	EventFailed = EventKind(delivery.EventFailed)
	// EventDeadLettered comes once that is journalled.
	EventDeadLettered = EventKind(delivery.EventDeadLettered)
	// EventKeyHeld comes when the message starts to hold its key: for a long
	// retry, a handoff, or a dead letter under hold-key.
	EventKeyHeld = EventKind(delivery.EventKeyHeld)
)

// Event is what an observer is told. It holds no payload.
type Event struct {
	Kind          EventKind
	MessageID     string
	CorrelationID string
	Type          string
	Position      contract.Position
	// Tries counts those used up in this Attempt.
	Attempt, Tries int
	// Reason is the failure, or the reason for a discard or handoff, with credentials masked.
	Reason string
}

func (a *Adapter) notify(e delivery.Event) {
	event := Event{
		Kind: EventKind(e.Kind), MessageID: e.Envelope.MessageID, CorrelationID: e.Envelope.CorrelationID,
		Type: e.EventType, Position: e.Position, Attempt: int(e.Envelope.Attempt), Tries: e.Tries, Reason: e.Text,
	}
	for _, observe := range a.observers {
		a.guard("an observer", func() { observe(event) })
	}
}

const callbackTimeout = 10 * time.Second

// callBack returns in time even if the callback does not.
func (a *Adapter) callBack(d *delivery.Delivery, failure error) {
	ctx, cancel := context.WithTimeout(context.Background(), callbackTimeout)
	m, _ := a.newMessage(d, nil) // a payload that does not open is left out
	go func() {
		defer cancel()
		a.guard("the dead-letter callback", func() {
			if err := a.onDeadLetter(ctx, m, failure); err != nil {
				m.Logger().Warn("the dead-letter callback failed", "error", contract.ErrorText(err.Error()))
			}
		})
	}()
	<-ctx.Done()
}

// guard runs the application's code, and reports whether it returned.
func (a *Adapter) guard(what string, run func()) (returned bool) {
	defer func() {
		if value := recover(); value != nil {
			a.logger.Error(what+" panicked", "error", contract.ErrorText(fmt.Sprint(value)))
		}
	}()
	run()
	return true
}
