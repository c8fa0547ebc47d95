package engine

import (
	"slices"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/internal/runtime/parking"
	"github.com/waybill-go/waybill/journal/model"
)

// notParked is the wait state of an outcome that ends its message.
const notParked model.WaitState = ""

// settle acts on a verdict.
func (e *Engine) settle(m *message, v delivery.Verdict) {
	switch v.Kind {
	case delivery.Abandoned:
		e.abandon(m)
	case delivery.Deferred:
		e.reschedule(m, 0)
	case delivery.Retry:
		e.retry(m, v)
	case delivery.Braked:
		e.waitForBrake(m, v)
	case delivery.Snoozed:
		e.snooze(m, v)
	case delivery.DeadLettered:
		e.startDeadLetter(m, v)
	case delivery.Interrupted:
		e.submit(m, v, model.WaitRetrying)
	case delivery.Queued:
		e.submit(m, v, model.WaitQueued)
	case delivery.HandedOff:
		e.submit(m, v, model.WaitHandoff)
	case delivery.Superseded:
		e.submit(m, v, m.stateWhenSuperseded())
	default:
		e.submit(m, v, notParked)
	}
}

// stateWhenSuperseded keeps a resend parked if it was waiting at the head of its queue.
// Its replacement is yet to come, and the rest of the queue must not run before that.
func (m *message) stateWhenSuperseded() model.WaitState {
	if m.heldQueue && m.Known.LastAttempt <= m.Envelope.Attempt && m.holdsKey() {
		return model.WaitFailed
	}
	return notParked
}

func (e *Engine) retry(m *message, v delivery.Verdict) {
	e.metrics.retries.Inc()
	e.retryLog.Do(func() {
		m.Logger().Warn("the handler failed and will be tried again", "error", v.Text, "tries", m.TriesUsed, "wait", v.Wait.String())
	})
	// A message that has a place in a queue waits there, where operators can reach it.
	if m.position != nil || v.Wait >= e.config.ParkAfter && e.canPark() || e.isInTheWay(m, v.Hold) {
		e.submit(m, v, model.WaitRetrying)
		return
	}
	m.waitsFor.Store(&wait{what: "waits for its next try", failure: v.Text, until: time.Now().Add(v.Wait)})
	e.reschedule(m, v.Wait)
}

// snooze parks the message however short the wait is, unless the store has no queues.
func (e *Engine) snooze(m *message, v delivery.Verdict) {
	if e.canPark() {
		e.submit(m, v, model.WaitSnoozed)
		return
	}
	m.waitsFor.Store(&wait{what: "is snoozed", until: time.Now().Add(v.Wait), snoozed: true})
	e.reschedule(m, v.Wait)
}

// submit hands the message's outcome to the journal, which calls written once that is
// durable. The outcome parks the message, unless state is notParked.
//
// After a success the lane moves on at once, and so it does after parking, since later
// records then park behind. After a failure it waits until a crash can no longer make the
// message run again: it might then succeed, after its successors.
func (e *Engine) submit(m *message, v delivery.Verdict, state model.WaitState) {
	p := m.partition
	o := m.Outcome(v)
	o.Lane = m.scheduled.Lane.lane
	// An obsolete resend leaves a place that it has taken over to its earlier attempt.
	if _, obsolete := m.obsolete(); m.source == fromQueue || !obsolete {
		o.QueuePosition = m.position
	}
	if o.Status == contract.StatusCompleted || state == model.WaitHandoff {
		p.clearances.noteCompletion(m)
	}
	if state != notParked {
		o.Wait = m.park(v, state)
	}
	laneWaits := state == notParked && (o.Status == contract.StatusDLQ || o.Status == contract.StatusFailed)
	m.waitsFor.Store(waitsForJournal)
	if laneWaits {
		e.scheduler.Yield(&m.scheduled)
	}
	e.unwritten.of(m.queue).Add(1)
	p.lease.Submit(o, func(err error) { e.written(m, v, o, err, laneWaits) })
	if !laneWaits {
		e.scheduler.Done(&m.scheduled)
	}
}

// park holds the message's key from now on, and returns how the journal is to park it.
func (m *message) park(v delivery.Verdict, state model.WaitState) *model.Wait {
	if m.source == fromQueue {
		m.drain.Stop()
	}
	seq := m.partition.keys.Hold(parking.Arrival{
		Lane: m.queue, Position: m.position, Offset: m.Record.Offset, FromInbox: m.source == fromInbox,
	})
	return &model.Wait{
		Lane: m.queue, Seq: seq, State: state, Due: v.Wait, Reason: v.Text, ExternalJobID: v.JobID, Tries: m.TriesUsed,
		DeadLetter: m.awaitsDLQ,
	}
}

// written is told that an outcome is durable, or never will be. It runs on the journal's
// goroutine, and must not block.
func (e *Engine) written(m *message, v delivery.Verdict, o *model.Outcome, err error, laneWaits bool) {
	p := m.partition
	e.unwritten.of(m.queue).Add(-1)
	if err != nil {
		p.halt()
	} else {
		m.isRecorded = true
		pinned := e.updatePin(m, o)
		if m.source == fromTopic && !pinned {
			p.finish(m.Record.Offset)
		}
		e.announce(m, v, o)
	}
	switch {
	case !laneWaits:
		e.remove(m)
	case err != nil || e.canPark():
		e.drop(m)
	default:
		// On the contract's tables alone, only the commit keeps it from running again.
		m.waitsFor.Store(waitsForCommit)
		p.afterCommit(m.Record.Offset, func() { e.drop(m) })
	}
}

// updatePin keeps a record of a compacted topic in memory if it was parked by its
// position, and reports whether it did. See package parking.
func (e *Engine) updatePin(m *message, o *model.Outcome) bool {
	p := m.partition
	if !p.topic.cleanup.Compacted || o.Wait == nil || m.source == fromQueue {
		return false
	}
	at := p.lease.QueuePosition(m.queue, o.Wait.Seq)
	if o.Wait.State == model.WaitFailed || !e.writer.ParksByPosition(o) {
		p.keys.Unpin(at) // that of an earlier attempt
		return false
	}
	// A resend from the inbox has no offset to hold back, and the pin of its earlier attempt serves it too.
	return m.source == fromTopic && p.keys.Pin(at, m.Record)
}

// announce tells metrics, observers and alerts of an outcome that has become durable.
func (e *Engine) announce(m *message, v delivery.Verdict, o *model.Outcome) {
	e.metrics.outcomes[v.Kind].Inc()
	m.Announce(v)
	if o.Wait != nil && o.Wait.State != model.WaitQueued && m.holdsKey() {
		m.Notify(delivery.EventKeyHeld, v.Text)
		if v.Kind == delivery.Retry || v.Kind == delivery.DeadLettered {
			e.config.Note(health.Event{Code: api.ReasonKeysHeld, Count: 1, MessageID: string(o.ID), Error: v.Text})
		}
	}
	scopedAtAdmission := m.Known == nil && m.Scoped()
	scopedAtWrite := o.ID != m.ID && v.Kind != delivery.Duplicate
	if scopedAtAdmission || scopedAtWrite {
		e.collisionLog.Do(func() {
			m.Logger().Warn("the message is journalled under an id of its own: another integration has its id", "journal_id", string(o.ID))
		})
	}
	if slices.Contains(failedKinds, v.Kind) {
		e.config.Note(health.Event{Code: api.ReasonMessagesFailed, Count: 1, MessageID: string(o.ID), Error: v.Text})
	}
	if v.Kind == delivery.DeadLettered {
		e.startDeadLetterCallback(m, v)
	}
}
