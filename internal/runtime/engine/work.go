package engine

import (
	"sync"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// work is one handler slot.
func (e *Engine) work(worker int) {
	closed := false
	defer func() {
		if !closed { // a handler called runtime.Goexit; its try has been settled
			go e.work(worker)
		}
	}()
	for task := e.scheduler.Next(); task != nil; task = e.scheduler.Next() {
		if j := task.Value; e.dispatch(j) {
			e.try(worker, j)
		} else if !task.Urgent && e.brake.engaged.Load() {
			e.scheduler.Probe() // it told us nothing about the target
		}
	}
	closed = true
}

// dispatch deals with a job whose turn has come, and reports whether its handler
// is to run.
func (e *Engine) dispatch(j *job) bool {
	p := j.partition
	j.wait.Store(nil)
	switch {
	case p.halted():
		e.drop(j)
	case j.look != nil:
		e.detach(j, e.lookAtQueue)
	case j.page != nil && (j.page.stopped || e.paused.Load()):
		j.page.stopped = true // the look that follows the page hands the rest back
		e.drop(j)
	case j.needsRefresh() && !e.refresh(j), e.passOver(j):
	case j.canTakeOver():
		e.detach(j, e.takeOver)
	case j.slot == nil && p.isHeld(j.waitLane):
		e.settle(j, delivery.Verdict{Kind: delivery.Queued})
	case j.verdict != nil:
		e.settle(j, *j.verdict)
	default:
		return e.screen(j)
	}
	return false
}

// passedOver returns the verdict on a message that needs neither a turn nor a place in a queue.
func (j *job) passedOver() (delivery.Verdict, bool) {
	verdict, found := j.PassedOver()
	if !found && j.verdict != nil && j.page == nil {
		return *j.verdict, true
	}
	return verdict, found
}

// passOver settles such a message, and reports so.
func (e *Engine) passOver(j *job) bool {
	verdict, found := j.passedOver()
	if found {
		e.settle(j, verdict)
	}
	return found
}

// screen settles a message that is not to be run, and reports whether it is.
func (e *Engine) screen(j *job) bool {
	verdict, found := j.Screen()
	if found {
		e.settle(j, verdict)
	}
	return !found
}

// detach carries on with a job outside its slot. Its lane stays busy.
func (e *Engine) detach(j *job, work func(*job)) {
	e.scheduler.Yield(&j.task)
	if !e.background.start(func() { work(j) }) {
		e.abandon(j)
	}
}

// try runs the handler once.
func (e *Engine) try(worker int, j *job) {
	p := j.partition
	if e.limiter != nil && e.limiter.Wait(p.open) != nil || p.Confirm(p.open) != nil {
		e.abandon(j)
		return
	}
	if e.paused.Load() { // since the job was handed out
		e.retryAfter(j, 0)
		return
	}
	if j.needsRefresh() && time.Since(j.refreshed) > refreshLasts && (!e.refresh(j) || e.passOver(j)) { // as after the rate limit
		return
	}
	suspected := p.underSuspicion()
	if suspected && !e.suspect(j) {
		return
	}
	if p.session.cautious.Load() {
		p.session.runsAlone.Add(1)
	}
	start := time.Now()
	j.started.Store(start.UnixNano())
	e.running[worker].Store(j)
	j.Run(p.running, func(result delivery.Result) {
		e.running[worker].Store(nil)
		j.started.Store(0)
		e.metrics.handlerSeconds.Observe(time.Since(start).Seconds())
		if suspected && p.acquit(j) != nil {
			result.Kind = delivery.Abandoned
		}
		excused := e.brake.observe(j, result, start)
		e.settle(j, j.Judge(result, excused))
	})
}

func (e *Engine) retryAfter(j *job, delay time.Duration) {
	p := j.partition
	e.scheduler.Retry(&j.task, delay)
	e.evictIfHalted(p)
}

// crew owns goroutines that workers start. Workers can outlive the engine, so
// starting must be able to fail.
type crew struct {
	mu        sync.Mutex
	disbanded bool
	members   sync.WaitGroup
}

func (c *crew) start(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.disbanded {
		c.members.Go(work)
	}
	return !c.disbanded
}

func (c *crew) disband() {
	c.mu.Lock()
	c.disbanded = true
	c.mu.Unlock()
	c.members.Wait()
}
