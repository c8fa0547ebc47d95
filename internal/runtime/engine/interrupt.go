package engine

import (
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// Operators can change only what is in the journal. To skip a message that is in memory, they
// ask for it to be interrupted. The engine parks it, and the skip is then that of any parked
// message. A request is seen in each round of pollDueWork until it lapses.

// interruptGrace is how long a handler has to notice that its context has ended.
const interruptGrace = time.Second

// interrupt acts on the requests.
func (s *session) interrupt(requests []writer.Interrupt) {
	for _, request := range requests {
		for _, p := range s.active() {
			// One that came after the request, such as a resend, is not what the operator saw.
			if m := p.tasks.firstWithID(request.ID); m != nil && time.Since(m.arrived) > request.Age {
				s.engine.interrupt(m, time.Now().Add(model.InterruptLasts-request.Age))
			}
		}
	}
}

func (e *Engine) interrupt(m *message, until time.Time) {
	m.interruptedUntil.Store(&until)
	if e.scheduler.Claim(&m.scheduled) { // it needs no worker, of which none may be free
		e.detach(m, func() {
			if e.dispatch(m) != nil {
				e.reschedule(m, 0)
			}
		})
		return
	}
	since := m.Interrupt()
	if !since.IsZero() && time.Since(since) > interruptGrace {
		e.leaveHandlerBehind(m)
	}
}

func (m *message) isInterrupted() bool {
	until := m.interruptedUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// leaveHandlerBehind parks a message whose handler does not return, and replaces its worker.
// The ids of the call stay in use until the handler does return: see identity.detached.
func (e *Engine) leaveHandlerBehind(m *message) {
	var left call
	detached := m.Detach(func() {
		left.batch = m.call.batch
		for i := range m.call.tries {
			t := &m.call.tries[i]
			e.identities.retain(t.message.identity)
			left.tries = append(left.tries, try{message: t.message, isolated: t.isolated, lane: t.lane})
		}
	})
	if !detached {
		return
	}
	m.Logger().Warn("the handler ignores an operator's interrupt; it is left running, and can start no further step")
	for i := range e.workers {
		if w := &e.workers[i]; w.running.CompareAndSwap(left.tries[0].message, nil) {
			go e.work(w)
		}
	}
	for i := range left.tries {
		t := &left.tries[i]
		t.result.Kind = delivery.Deferred
		// Behind another item of its key, it is parked at its turn.
		if t.message == m && (i == 0 || left.tries[i-1].lane != t.lane) {
			t.result.Verdict = delivery.Interruption()
		}
	}
	if !e.background.start(func() { e.settleCall(&left) }) {
		e.settleCall(&left) // the engine has stopped, so nothing is waited for
	}
}

// waitsForEarlierHandler keeps a message from running beside a handler that was left behind with
// its id, and reports whether it did.
func (e *Engine) waitsForEarlierHandler(m *message) bool {
	if m.identity.detached.Load() == 0 {
		return false
	}
	m.waitsFor.Store(&wait{what: "waits for its interrupted handler to return, or for the replica to be restarted"})
	e.reschedule(m, time.Second)
	return true
}
