package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/alert"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// settle acts on a verdict.
func (e *Engine) settle(j *job, v delivery.Verdict) {
	switch v.Kind {
	case delivery.Abandoned:
		e.abandon(j)
	case delivery.Retry:
		e.retry(j, v)
	case delivery.Queued:
		e.record(j, v, model.WaitQueued)
	case delivery.HandedOff:
		e.record(j, v, model.WaitHandoff)
	case delivery.Superseded:
		// It was at the head of its queue, and the key must wait for its replacement.
		if j.page != nil && j.Spent > 0 && j.Known.LastAttempt <= j.Envelope.Attempt && !isSolo(j.waitLane) {
			e.record(j, v, model.WaitFailed)
		} else {
			e.record(j, v, "")
		}
	case delivery.DeadLettered:
		select {
		case e.deadLetterSlots <- struct{}{}:
			e.detach(j, func(j *job) { e.deadLetter(j, v) })
		case <-j.partition.running.Done():
			e.abandon(j)
		}
	default:
		e.record(j, v, "")
	}
}

func (e *Engine) retry(j *job, v delivery.Verdict) {
	e.metrics.retries.Inc()
	e.retryLog.Do(func() {
		j.Logger().Warn("the handler failed and will be tried again", "error", v.Text, "tries", j.Spent, "wait", v.Wait.String())
	})
	// A message that has a place in a queue waits there, where operators can reach it.
	if j.slot != nil || v.Wait >= e.ParkAfter && e.DB.Features().Parking {
		e.record(j, v, model.WaitRetrying)
		return
	}
	j.wait.Store(&wait{what: "waits for its next try", failure: v.Text, until: time.Now().Add(v.Wait)})
	e.retryAfter(j, v.Wait)
}

// record submits the job's outcome, which parks it if state is set.
//
// After a success the key moves on at once, and so it does after parking, since
// later records then park behind. After any other end it waits until a crash can
// no longer make the message run again, which would overtake its successors.
func (e *Engine) record(j *job, v delivery.Verdict, state model.WaitState) {
	p := j.partition
	o := j.Outcome(v)
	// A resend that is not run leaves a slot that it has taken over to its earlier attempt.
	if _, passedOver := j.passedOver(); j.page != nil || !passedOver {
		o.QueuePosition = j.slot
	}
	if o.Status == contract.StatusCompleted || state == model.WaitHandoff {
		p.noteCompletion(j)
	}
	if state != "" {
		o.Wait = &model.Wait{Lane: j.waitLane, Seq: p.hold(j), State: state, Due: v.Wait, Reason: v.Text, JobID: v.JobID, Tries: j.Spent}
		if j.page != nil {
			j.page.stopped = true
		}
	}
	laneWaits := state == "" && (o.Status == contract.StatusDLQ || o.Status == contract.StatusFailed)
	j.wait.Store(waitsForJournal)
	if laneWaits {
		e.scheduler.Yield(&j.task)
	}
	e.unwritten.of(j.waitLane).Add(1)
	p.lease.Submit(o, func(err error) { e.recorded(j, v, o, err, laneWaits) })
	if !laneWaits {
		e.scheduler.Done(&j.task)
	}
}

// recorded runs on the journal's goroutine, and must not block.
func (e *Engine) recorded(j *job, v delivery.Verdict, o *model.Outcome, err error, laneWaits bool) {
	p := j.partition
	e.unwritten.of(j.waitLane).Add(-1)
	if err != nil {
		p.halt()
	} else {
		if j.page == nil && !p.pin(j, o) && j.Inbox == nil {
			p.finish(j.Record.Offset)
		}
		e.announce(j, v, o)
	}
	switch {
	case !laneWaits:
		e.release(j)
	case err != nil || e.DB.Features().Parking:
		e.drop(j)
	default:
		// On the contract's tables alone, only the commit keeps it from running again.
		j.wait.Store(waitsForCommit)
		p.afterCommit(j.Record.Offset, func() { e.drop(j) })
	}
}

func (e *Engine) announce(j *job, v delivery.Verdict, o *model.Outcome) {
	e.metrics.outcomes[v.Kind].Inc()
	j.Announce(v)
	if o.Wait != nil && o.Wait.State != model.WaitQueued && !isSolo(j.waitLane) {
		j.Notify(delivery.EventKeyHeld, v.Text)
		if e.Alert != nil && o.Wait.State != model.WaitHandoff {
			e.Alert(alert.HeldKey, string(o.ID), v.Text)
		}
	}
	if j.Known == nil && j.Scoped() || o.ID != j.ID && v.Kind != delivery.Duplicate {
		e.collisionLog.Do(func() {
			j.Logger().Warn("the message is journalled under an id of its own: another integration has its id", "journal_id", string(o.ID))
		})
	}
	if v.Kind == delivery.DeadLettered {
		if e.Alert != nil {
			e.Alert(alert.DeadLetter, string(o.ID), v.Text)
		}
		e.callBack(j, v)
	}
}

// deadLetter publishes to the DLQ, and journals that once it is acknowledged (DLQ-1).
func (e *Engine) deadLetter(j *job, v delivery.Verdict) {
	p := j.partition
	j.wait.Store(&wait{what: "waits for the DLQ to take it", failure: v.Text})
	letter := j.DeadLetter(v)
	err := e.dlqOutage.until(p.running, 2*broker.PublishTimeout, func(ctx context.Context) error {
		if err := p.Confirm(ctx); err != nil {
			return err
		}
		return e.publishDeadLetter(ctx, letter)
	})
	<-e.deadLetterSlots
	if err != nil {
		e.abandon(j)
		return
	}
	j.Logger().Error("the message is dead-lettered", "error", v.Text, "tries", j.Spent)
	var state model.WaitState
	if e.Plan.HoldKey && !isSolo(j.waitLane) {
		state, v.Wait = model.WaitFailed, 0
	}
	e.record(j, v, state)
}

// stubErrorBytes leaves room for a stub in the smallest of topics.
const stubErrorBytes = 256

func (e *Engine) publishDeadLetter(ctx context.Context, letter contract.DeadLetter) error {
	publish := func(r contract.Record) error {
		r.Topic, r.Partition = e.DLQTopic, broker.ByKey
		return e.Broker.Publish(ctx, r)
	}
	if !e.Journal.Payloads.RefusesPlaintext(letter.Consumed.Value) {
		if err := publish(letter.Record()); !errors.Is(err, broker.ErrTooLarge) {
			return err
		}
	}
	where := fmt.Sprintf("the payload is in Kafka at %s", letter.Consumed.Position)
	if e.Journal.Payloads.WithholdsPayload(letter.Consumed.Value) == "" {
		where += ", and in the journal under the message id"
	}
	letter.Error = contract.StorableText(letter.Error, stubErrorBytes)
	return publish(letter.Stub(where))
}

// callBack runs the dead-letter callback beside everything else. Until it
// returns, the record counts against the buffer, and a stop waits for it.
func (e *Engine) callBack(j *job, v delivery.Verdict) {
	if e.Plan.OnDeadLetter == nil {
		return
	}
	e.buffer.add(j.cost)
	if !e.background.start(func() {
		defer e.buffer.add(-j.cost)
		e.Plan.OnDeadLetter(&j.Delivery, v.Err)
	}) {
		e.buffer.add(-j.cost)
	}
}
