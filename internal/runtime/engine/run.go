package engine

import (
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// worker is one of the goroutines that call the handler. There are Config.Concurrency of them.
type worker struct {
	// call is the call that it is making. It has no tries between calls.
	call call
	// running is the message that its handler is on, for reports.
	running atomic.Pointer[message]
}

// call is one call of the handler, with a try for each message that it was given.
type call struct {
	started time.Time
	tries   []try
}

type try struct {
	message *message
	// isolated means that the journal has a note that it runs alone. See crashWatch.
	isolated bool
	result   delivery.Result
}

func (e *Engine) work(w *worker) {
	inHandler := false
	defer func() {
		// The handler called runtime.Goexit, and this goroutine is ending. A call without a
		// result has panicked in our own code instead, and must not be settled.
		if inHandler && w.call.tries[0].result.Kind != "" {
			e.endCall(w)
			go e.work(w)
		}
	}()
	for next := e.scheduler.Next(); next != nil; next = e.scheduler.Next() {
		m := e.dispatch(next.Value)
		if m == nil || !e.addToCall(w, m) {
			continue
		}
		inHandler = true
		e.runCall(w)
		inHandler = false
		e.endCall(w)
	}
}

// addToCall waits until the handler may be called for the message. It reports false if
// it has dealt with the message in another way.
func (e *Engine) addToCall(w *worker, m *message) bool {
	p := m.partition
	if e.limiter != nil && e.limiter.Wait(p.open) != nil || p.Confirm(p.open) != nil {
		e.abandon(m)
		return false
	}
	// Those two waits can be long.
	if e.paused.Load() {
		e.reschedule(m, 0)
		return false
	}
	if m.needsRefresh() && time.Since(m.refreshedAt) > refreshLasts && !e.isStillWanted(m) {
		return false
	}
	isolated := p.crashes.isolating()
	if isolated && !e.beginIsolatedRun(m) {
		return false
	}
	if p.session.isolating.Load() {
		p.session.isolatedRuns.Add(1)
	}
	w.call.tries = append(w.call.tries, try{message: m, isolated: isolated})
	return true
}

// runCall calls the handler, and does nothing about the result. A handler takes one message.
func (e *Engine) runCall(w *worker) {
	t := &w.call.tries[0]
	w.call.started = time.Now()
	t.message.handlerStarted.Store(w.call.started.UnixNano())
	w.running.Store(t.message)
	t.message.Run(t.message.partition.running, &t.result)
}

// endCall gives each of the call's messages its verdict, and settles it.
func (e *Engine) endCall(w *worker) {
	w.running.Store(nil)
	e.metrics.handlerSeconds.Observe(time.Since(w.call.started).Seconds())
	for _, t := range w.call.tries {
		m := t.message
		m.handlerStarted.Store(0)
		if t.isolated && m.partition.endIsolatedRun(m) != nil {
			t.result = delivery.Result{Verdict: delivery.Verdict{Kind: delivery.Abandoned}}
		}
		e.settle(m, m.Decide(t.result))
	}
	clear(w.call.tries) // so that an idle worker keeps no record in memory
	w.call.tries = w.call.tries[:0]
}
