package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// look is a job that reads the head of a held key's queue. It puts a page of
// messages at the front of the lane, with another look behind them, so new
// arrivals wait until the queue is empty or held up again.
type look struct {
	count int
	// previous is when the page before this look was taken.
	previous time.Time
	// last is the end of that page, and earlierDurable waits for the outcomes of
	// the pages before it.
	last           *job
	earlierDurable func() error
	// brief takes nothing. It leaves the queue to the agenda, which limits how
	// many are worked on at once.
	brief bool
}

// page is shared by the messages that one look took. Their lane orders its use.
type page struct {
	// stopped means that one of them waits again, so the rest must not run.
	stopped bool
}

// Operators cannot skip what has been taken, so a page is only as long as runs
// in about pageTime.
const (
	pageTime     = 250 * time.Millisecond
	pageGrowth   = 16
	maxPageCount = 768
)

func (l *look) nextCount() int {
	switch {
	case l.brief:
		return 0
	case l.previous.IsZero():
		return 1
	case time.Since(l.previous) < pageTime:
		return min(l.count*pageGrowth, maxPageCount)
	}
	return max(l.count/2, 1)
}

func (e *Engine) newLook(p *partition, lane uuid.UUID, l look) *job {
	j := &job{partition: p, look: &l}
	j.setLane(lane)
	j.task.Value, j.task.Urgent = j, true
	return j
}

// startLook schedules a look at a lane, unless it has one, and reports so.
func (e *Engine) startLook(p *partition, lane uuid.UUID, l look) bool {
	p.placingLook.Lock()
	defer p.placingLook.Unlock()
	p.mu.Lock()
	_, has := p.looking[lane]
	p.looking[lane] = struct{}{}
	p.mu.Unlock()
	if !has {
		e.enqueue(p, []*job{e.newLook(p, lane, l)}, e.scheduler.PushFront)
	}
	return !has
}

func (p *partition) endLook(lane uuid.UUID, l *look) {
	p.mu.Lock()
	delete(p.looking, lane)
	p.mu.Unlock()
	if l.brief || p.session.moreDue.Load() {
		p.session.lookAtAgenda.send()
	}
}

func (e *Engine) lookAtQueue(j *job) {
	p, lane := j.partition, j.waitLane
	// Pages share an eighth of the buffer, in bytes and in records.
	share := e.buffer.budget / 8 / max(1, p.session.looks.Load())
	next := look{count: min(j.look.nextCount(), int(max(1, share/e.buffer.cost(0)))), previous: time.Now()}
	if e.paused.Load() || e.brake.engaged.Load() && !j.look.previous.IsZero() {
		next.count = 0
	}
	var jobs []*job
	messages, err := takePage(j, &next, int(max(1, share)))
	if err == nil {
		jobs, err = e.revive(p, messages)
	}
	switch {
	case err != nil:
		p.halt()
	case len(jobs) == 0:
		p.endLook(lane, j.look)
	default:
		next.last = jobs[len(jobs)-1]
		e.enqueue(p, append(jobs, e.newLook(p, lane, next)), e.scheduler.PushFront)
	}
	e.drop(j)
}

// takePage takes the next page while the journal is still writing the last one.
// Only where a queue starts, ends or is held up does it wait for all outcomes.
func takePage(j *job, next *look, bytes int) ([]writer.Parked, error) {
	p, l := j.partition, j.look
	durable := p.lease.Barrier().Wait
	if l.last != nil && !l.last.page.stopped && next.count > 0 {
		if err := l.earlierDurable(); err != nil {
			return nil, err
		}
		if more, err := p.lease.TakeMore(*l.last.slot, next.count, bytes); err != nil || len(more) > 0 {
			next.earlierDurable = durable
			return more, err
		}
	}
	if err := durable(); err != nil {
		return nil, err
	}
	next.earlierDurable = func() error { return nil }
	var taken writer.Page
	var err error
	if next.count == 0 {
		taken.Head, err = p.lease.RefreshHold(j.waitLane)
	} else {
		taken, err = p.lease.Take(j.waitLane, next.count, bytes)
	}
	if err == nil {
		p.catchUp(j.waitLane, taken)
	}
	return taken.Messages, err
}

// revive makes jobs of waiting messages.
func (e *Engine) revive(p *partition, messages []writer.Parked) ([]*job, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	records := make([]storedRecord, len(messages))
	for i := range messages {
		m := &messages[i]
		records[i] = storedRecord{id: m.ID, Stored: &m.Stored, again: p.pinnedRecord(m.QueuePosition)}
	}
	if err := e.complete(p, records); err != nil {
		return nil, err
	}
	shared := &page{}
	jobs, entries := make([]*job, len(messages)), make([]model.Entry, len(messages))
	for i := range messages {
		m := &messages[i]
		j := e.newJob(p, m.Record)
		j.setLane(m.QueuePosition.Lane)
		j.task.Urgent, j.page, j.slot = true, shared, &m.QueuePosition
		j.Resume(e.Plan.Integration, m.ID, m.Attempt)
		j.Spent, j.Steps, j.Revived = m.Tries, m.Steps, true
		switch {
		case records[i].gone:
			j.Envelope.MessageID = string(m.ID)
			j.verdict = &delivery.Verdict{Kind: delivery.Gone, Text: fmt.Sprintf(
				"The record waited by its position, and Kafka no longer holds it (record %s)", m.Record.Position)}
			j.Logger().Error("a waiting message is lost", "error", j.verdict.Text)
		case m.Verdict != "":
			j.verdict = new(j.Condemn(errors.New(m.Verdict)))
		}
		jobs[i], entries[i] = j, j.Entry
	}
	known, err := e.writer.Readmit(p.open, entries)
	for i := range known {
		jobs[i].Known = known[i]
	}
	if err != nil {
		p.halt() // the jobs are dropped as they are enqueued
	}
	return jobs, nil
}

// canTakeOver reports a resend whose earlier attempt waits in its own lane.
func (j *job) canTakeOver() bool {
	if j.slot != nil || j.Known == nil || !j.partition.lease.Owns(j.Known.Waiting) {
		return false
	}
	return j.Known.Waiting.Lane == j.waitLane && *j.Known.Waiting != j.askedToTakeOver
}

// takeOver puts a resend in the place where its message's earlier attempt waits.
func (e *Engine) takeOver(j *job) {
	p := j.partition
	j.askedToTakeOver = *j.Known.Waiting
	var taken bool
	err := p.lease.Barrier().Wait()
	if err == nil {
		taken, err = p.lease.TakeOver(*j.Known.Waiting, &j.Entry)
	}
	if err != nil {
		e.abandon(j)
		return
	}
	if taken {
		j.slot = j.Known.Waiting
		e.startLook(p, j.waitLane, look{brief: true})
	}
	e.retryAfter(j, 0) // which puts it ahead of the look
}
