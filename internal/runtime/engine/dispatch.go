package engine

import (
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// dispatch deals with a task whose turn has come. It returns a message whose handler is
// to run, or nil if it has dealt with the task in another way.
func (e *Engine) dispatch(t task) *message {
	if t.state().partition.halted() {
		e.drop(t)
		return nil
	}
	switch t := t.(type) {
	case *queueFetch:
		e.detach(t, func() { e.fetchPage(t) })
	case *message:
		t.waitsFor.Store(nil)
		if t.awaitsAdmission() {
			e.detach(t, func() { e.lookUp(t) })
			return nil
		}
		if t.Locked != nil {
			e.detach(t, func() { e.admitLocked(t) })
			return nil
		}
		if e.isToRun(t) {
			return t
		}
	}
	return nil
}

// isToRun goes through the reasons not to run a message now, and acts on the first that holds.
func (e *Engine) isToRun(m *message) bool {
	// 1. A parked message stays in its queue if one before it has, or if we are paused.
	if m.source == fromQueue && (m.drain.Stopped() || e.paused.Load()) {
		m.drain.Stop()
		e.drop(m)
		return false
	}
	// 2. An operator may have withdrawn it since it was read. It then needs no place in a queue either.
	if !e.isStillWanted(m) {
		return false
	}
	// 3. A resend replaces its parked attempt. This comes before 4, or it would queue behind that attempt.
	if m.canTakeOver() {
		e.detach(m, func() { e.takeOver(m) })
		return false
	}
	// 4. Its key may be held. This comes before 5, so that a verdict without a try keeps its key's order too.
	if m.mustQueue() {
		e.settle(m, delivery.Verdict{Kind: delivery.Queued})
		return false
	}
	// 5. Its verdict may be known without a try.
	verdict, known := m.preset, m.preset.Kind != ""
	if !known {
		verdict, known = m.Precheck()
	}
	if known {
		e.settle(m, verdict)
		return false
	}
	// 6. An operator may be about to skip it.
	if m.isInterrupted() {
		e.settle(m, delivery.Interruption())
		return false
	}
	// 7. Its route may need a look-up.
	if m.Route.Pending != nil {
		e.detach(m, func() { e.lookUp(m) })
		return false
	}
	// 8. An interrupted handler may still be running with its id, or its target may be down.
	return !e.waitsForEarlierHandler(m) && !e.isBraked(m)
}

// canJoin reports whether none of the reasons in isToRun holds, going by the facts that the
// message has. It acts on none, so it can be asked while earlier ones of the lane have yet to run.
func (e *Engine) canJoin(m *message) bool {
	if m.Locked != nil || m.barrier != nil || m.source == fromQueue && m.drain.Stopped() {
		return false
	}
	_, hasVerdict := m.Precheck()
	return !hasVerdict && m.preset.Kind == "" && !m.canTakeOver() && !m.mustQueue() && !m.isInterrupted() &&
		m.identity.detached.Load() == 0 && e.askBrake(m) == nil
}

// isStillWanted reads the message's facts again, and settles it if it has become obsolete. It also
// reports false for one that has to wait before they can be read.
func (e *Engine) isStillWanted(m *message) bool {
	if m.barrier == nil && m.needsRefresh() && e.refresh(m) != nil {
		e.abandon(m)
		return false
	}
	if m.barrier != nil {
		e.detach(m, func() { e.awaitBarrier(m) })
		return false
	}
	verdict, obsolete := m.obsolete()
	if obsolete {
		e.settle(m, verdict)
	}
	return !obsolete
}

// obsolete returns the verdict on a message of which nothing is to come.
func (m *message) obsolete() (delivery.Verdict, bool) {
	verdict, found := m.Obsolete()
	if !found && m.preset.Kind != "" && m.source != fromQueue {
		return m.preset, true
	}
	return verdict, found
}

// detach carries on with a task in a goroutine of its own, which frees its worker. Its lane stays busy.
func (e *Engine) detach(t task, work func()) {
	e.scheduler.Yield(&t.state().scheduled)
	if !e.background.start(work) {
		e.abandon(t)
	}
}

// reschedule puts a message back at the front of its lane, to be dispatched again after the delay.
func (e *Engine) reschedule(m *message, delay time.Duration) {
	p := m.partition // m may be running again as soon as the scheduler has it
	m.hasWaited = delay > 0
	e.scheduler.Retry(&m.scheduled, delay)
	e.dropWaitingIfHalted(p)
}
