package engine

import (
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// worker is the place of a goroutine that calls the handler. There are Config.Concurrency of them.
// A goroutine whose handler is left behind after an interrupt loses its place to a new one.
type worker struct {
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
	c := &call{} // it has no tries between calls
	inHandler := false
	defer func() {
		// The handler called runtime.Goexit, and this goroutine is ending. A call without a
		// result has panicked in our own code instead, and must not be settled.
		if inHandler && c.tries[0].result.Kind != "" && e.endCall(w, c) {
			go e.work(w)
		}
	}()
	for next := e.scheduler.Next(); next != nil; next = e.scheduler.Next() {
		m := e.dispatch(next.Value)
		if m == nil || !e.addToCall(c, m) {
			continue
		}
		inHandler = true
		e.runCall(w, c)
		inHandler = false
		if !e.endCall(w, c) {
			return
		}
	}
}

// addToCall waits until the handler may be called for the message. It reports false if
// it has dealt with the message in another way.
func (e *Engine) addToCall(c *call, m *message) bool {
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
	c.tries = append(c.tries, try{message: m, isolated: isolated})
	return true
}

// runCall calls the handler, and does nothing about the result. A handler takes one message.
func (e *Engine) runCall(w *worker, c *call) {
	t := &c.tries[0]
	c.started = time.Now()
	t.message.handlerStarted.Store(c.started.UnixNano())
	w.running.Store(t.message)
	t.message.Run(t.message.partition.running, &t.result)
}

// endCall gives each of the call's messages its verdict, and settles it. It reports false if
// the goroutine has lost its place.
func (e *Engine) endCall(w *worker, c *call) bool {
	if t := c.tries[0]; t.result.Kind == delivery.Detached {
		t.message.Logger().Info("the handler that was left running has returned")
		e.identities.release(t.message.identity)
		return false
	}
	w.running.Store(nil)
	e.metrics.handlerSeconds.Observe(time.Since(c.started).Seconds())
	for _, t := range c.tries {
		m := t.message
		m.handlerStarted.Store(0)
		if t.isolated && m.partition.endIsolatedRun(m) != nil {
			t.result = delivery.Result{Verdict: delivery.Verdict{Kind: delivery.Abandoned}}
		}
		e.settle(m, m.Decide(t.result))
	}
	clear(c.tries) // so that an idle worker keeps no record in memory
	c.tries = c.tries[:0]
	return true
}
