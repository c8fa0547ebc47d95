package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// startDeadLetter waits, in the worker, only if too many dead letters are under way already.
func (e *Engine) startDeadLetter(m *message, v delivery.Verdict) {
	select {
	case e.deadLetters <- struct{}{}:
		e.detach(m, func() { e.deadLetter(m, v) })
	case <-m.partition.running.Done():
		e.abandon(m)
	}
}

// deadLetter publishes to the DLQ, and submits the outcome once that is acknowledged (DLQ-1).
func (e *Engine) deadLetter(m *message, v delivery.Verdict) {
	p := m.partition
	m.waitsFor.Store(&wait{what: "waits for the DLQ to take it", failure: v.Text})
	letter := m.DeadLetter(v)
	err := e.dlqOutage.until(p.running, 2*broker.PublishTimeout, func(ctx context.Context) error {
		if err := p.Confirm(ctx); err != nil {
			return err
		}
		return e.publishDeadLetter(ctx, letter, m.UnreadBytes > 0)
	})
	<-e.deadLetters
	if err != nil {
		e.abandon(m)
		return
	}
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
