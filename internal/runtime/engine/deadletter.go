package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// A dead letter that is parked is tried again after a time between these.
const shortestDLQWait, longestDLQWait = 2 * time.Second, time.Minute

// startDeadLetter frees the worker, whatever state the DLQ is in.
func (e *Engine) startDeadLetter(m *message, v delivery.Verdict) {
	e.detach(m, func() { e.deadLetter(m, v) })
}

// deadLetter publishes to the DLQ, and submits the outcome once that is acknowledged (DLQ-1).
func (e *Engine) deadLetter(m *message, v delivery.Verdict) {
	p := m.partition
	m.waitsFor.Store(&wait{what: "waits for the DLQ to take it", failure: v.Text})
	letter := m.DeadLetter(v)
	var sent, parks bool
	err := backoff.Until(p.running, func() (err error) {
		sent, err = e.dlqOutage.try(p.running, func() error {
			if err := p.Confirm(p.running); err != nil {
				p.cancelHandlers() // the partition is lost, which is no failure of the DLQ
				return err
			}
			ctx, cancel := context.WithTimeout(p.running, 2*broker.PublishTimeout)
			defer cancel()
			return e.publishDeadLetter(ctx, letter, m.UnreadBytes > 0)
		})
		parks = err != nil && p.running.Err() == nil && e.mustParkDeadLetter(m)
		if parks {
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		e.abandon(m)
	case parks:
		e.parkDeadLetter(m, v, sent)
	default:
		e.submitDeadLetter(m, v)
	}
}

// mustParkDeadLetter reports whether a dead letter that was refused is to wait in Postgres. As a
// rule it waits in memory, and holds back the offset (DLQ-5). But it must not keep other keys
// from being polled, other queues from being drained, or an operator from skipping it.
func (e *Engine) mustParkDeadLetter(m *message) bool {
	return e.canPark() && m.UnreadBytes == 0 && (m.position != nil || m.isInterrupted() || e.isCrowded())
}

// parkDeadLetter has the message dead-lettered later, without another run. One that was sent
// comes back soon, as the next probe. The others wait longer as the outage lasts, since each
// return costs a write.
func (e *Engine) parkDeadLetter(m *message, v delivery.Verdict, sent bool) {
	v.Kind = delivery.Retry
	v.Wait = shortestDLQWait
	if !sent {
		v.Wait = min(max(e.dlqOutage.age()/2, shortestDLQWait), longestDLQWait)
	}
	m.awaitsDLQ = true
	e.submit(m, v, model.WaitRetrying)
}

func (e *Engine) submitDeadLetter(m *message, v delivery.Verdict) {
	m.Logger().Error("the message is dead-lettered", "error", v.Text, "tries", m.TriesUsed)
	state := notParked
	if e.config.Plan.HoldKey && m.holdsKey() {
		state = model.WaitFailed
		v.Wait = 0 // it waits for an operator, not for a time
	}
	e.submit(m, v, state)
}

// stubErrorBytes leaves room for a stub in the smallest of topics.
const stubErrorBytes = 256

// publishDeadLetter sends a stub, which says where the payload is, in place of a record
// that is too large, that was not read, or whose plaintext must not be copied.
func (e *Engine) publishDeadLetter(ctx context.Context, letter contract.DeadLetter, unread bool) error {
	publish := func(r contract.Record) error {
		r.Topic, r.Partition = e.config.DLQTopic, broker.ByKey
		return e.config.Broker.Publish(ctx, r)
	}
	policy := e.config.Journal.Payloads
	if !unread && !policy.RefusesPlaintext(letter.Consumed.Value) {
		if err := publish(letter.Record()); !errors.Is(err, broker.ErrTooLarge) {
			return err
		}
	}
	where := fmt.Sprintf("the payload is in Kafka at %s", letter.Consumed.Position)
	if !unread && policy.WithholdsPayload(letter.Consumed.Value) == "" {
		where += ", and in the journal under the message id"
	}
	letter.Error = contract.StorableText(letter.Error, stubErrorBytes)
	return publish(letter.Stub(where))
}

// startDeadLetterCallback runs the application's callback beside everything else. Until it
// returns, the record counts against the buffer, and a stop waits for it.
func (e *Engine) startDeadLetterCallback(m *message, v delivery.Verdict) {
	callback := e.config.Plan.OnDeadLetter
	if callback == nil {
		return
	}
	e.buffer.Take(m.cost)
	started := e.background.start(func() {
		defer e.buffer.Free(m.cost)
		callback(&m.Delivery, v.Err)
	})
	if !started {
		e.buffer.Free(m.cost)
	}
}
