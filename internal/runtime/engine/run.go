package engine

import (
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
)

// worker is the place of a goroutine that calls the handler. There are Config.Concurrency of them.
// A goroutine whose handler is left behind after an interrupt loses its place to a new one.
type worker struct {
	// running is the first message that its handler is on, for reports.
	running atomic.Pointer[message]
}

// call is one call of the handler, with a try for each message that it was given.
type call struct {
	started time.Time
	tries   []try
	// batch is nil unless the handler takes batches. It has the worker, in place of the first message.
	batch *schedule.Batch[laneKey, task]
}

type try struct {
	message *message
	// isolated means that the journal has a note that it runs alone. See crashWatch.
	isolated bool
	// lane numbers the lanes of a batch.
	lane   int
	result delivery.Result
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
		if m == nil || !e.addToCall(c, m) || m.scheduled.Group != nil && !e.gather(c) {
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

// runCall calls the handler, and does nothing about the results.
func (e *Engine) runCall(w *worker, c *call) {
	c.started = time.Now()
	for i := range c.tries {
		m := c.tries[i].message
		m.call = c
		m.handlerStarted.Store(c.started.UnixNano())
	}
	first := &c.tries[0]
	w.running.Store(first.message)
	if c.batch != nil {
		e.runBatch(c)
		return
	}
	first.message.Run(first.message.partition.running, &first.result)
}

// endCall gives each of the call's messages its verdict, and settles it. It reports false if
// the goroutine has lost its place.
func (e *Engine) endCall(w *worker, c *call) bool {
	if first := &c.tries[0]; first.result.Kind == delivery.Detached {
		first.message.Logger().Info("the handler that was left running has returned")
		for i := range c.tries {
			e.identities.release(c.tries[i].message.identity)
		}
		return false
	}
	w.running.Store(nil)
	e.metrics.handlerSeconds.Observe(time.Since(c.started).Seconds())
	e.settleCall(c)
	return true
}

// settleCall acts on the results of a call's tries, and leaves it without any.
func (e *Engine) settleCall(c *call) {
	for i := range c.tries {
		t := &c.tries[i]
		m := t.message
		m.handlerStarted.Store(0)
		if t.isolated && m.partition.endIsolatedRun(m) != nil {
			t.result = delivery.Result{Verdict: delivery.Verdict{Kind: delivery.Abandoned}}
		}
		t.result.Verdict = m.Decide(t.result)
	}
	if c.batch != nil {
		e.settleBatch(c.batch, c.tries)
		c.batch, c.tries = nil, make([]try, 0, len(c.tries)) // tries that wait for others keep the old array
		return
	}
	e.settle(c.tries[0].message, c.tries[0].result.Verdict)
	clear(c.tries) // so that an idle worker keeps no record in memory
	c.tries = c.tries[:0]
}
