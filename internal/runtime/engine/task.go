package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal/model"
)

// topicPartition names a Kafka partition.
type topicPartition struct {
	topic  string
	number int32
}

// laneKey names a lane of the scheduler. Tasks of one lane run one at a time, in order.
type laneKey struct {
	topicPartition
	lane uuid.UUID
}

// task is what the scheduler hands to a worker: a *message or a *queueFetch.
type task interface{ state() *taskState }

// taskState is what every kind of task has.
type taskState struct {
	scheduled schedule.Task[laneKey, task]
	partition *partition
	// cost is its share of the buffer.
	cost int64

	// These belong to the partition's taskList.
	older, newer *taskState
	arrived      time.Time
	// early is set if it counts for the partition's crashWatch.
	early bool
}

func (t *taskState) state() *taskState { return t }

// enqueue hands tasks of one partition to the scheduler with push, which is its Push or
// PushFront. It drops them if the partition has been halted.
func enqueue[T task](p *partition, tasks []T, push func(...*schedule.Task[laneKey, task])) {
	e := p.engine
	scheduled := make([]*schedule.Task[laneKey, task], len(tasks))
	for i, t := range tasks {
		state := t.state()
		state.scheduled.Value = t
		state.scheduled.Rank = e.ranks.Add(1)
		state.early = p.crashes.taskBegan()
		e.buffer.Take(state.cost)
		scheduled[i] = &state.scheduled
	}
	if !p.tasks.add(scheduled, p.halted) {
		for _, t := range tasks {
			e.free(t)
		}
		return
	}
	push(scheduled...)
	e.dropWaitingIfHalted(p)
}

// There are three ways for a task to leave:
//
//   - With an outcome. See submit in settle.go.
//   - drop: it has nothing to record.
//   - abandon: it has something to record, and cannot.
//
// Each ends in remove.

// drop ends a task that a worker was given, and lets its lane move on.
func (e *Engine) drop(t task) {
	e.scheduler.Done(&t.state().scheduled)
	e.remove(t)
}

// abandon halts the task's partition, and drops it. The partition's next owner reads the message again.
func (e *Engine) abandon(t task) {
	t.state().partition.halt()
	e.drop(t)
}

// dropWaitingIfHalted removes a halted partition's tasks that have not started. Whoever
// gives the scheduler a task calls it afterwards, in case the halt came in between.
func (e *Engine) dropWaitingIfHalted(p *partition) {
	if !p.halted() {
		return
	}
	for _, waiting := range e.scheduler.Remove(func(t task) bool { return t.state().partition == p }) {
		e.remove(waiting.Value)
	}
}

// remove takes a task that the scheduler is done with out of its partition.
func (e *Engine) remove(t task) {
	e.free(t)
	t.state().partition.tasks.remove(t.state())
	if m, ok := t.(*message); ok && len(m.followers) > 0 {
		e.settleFollowers(m)
	}
}

// free gives back all that a task counted for.
func (e *Engine) free(t task) {
	state := t.state()
	p := state.partition
	if m, ok := t.(*message); ok {
		e.identities.leave(m.identity)
		m.Ticket.Leave()
		if m.source == fromInbox {
			p.leaveInbox(m)
		}
	}
	if state.early {
		p.crashes.earlyTaskEnded()
	}
	e.buffer.Free(state.cost)
}

// taskList has a partition's tasks, in order of arrival.
type taskList struct {
	// cost is their sum.
	cost atomic.Int64

	mu             sync.Mutex
	oldest, newest *taskState
	// emptied is closed when the last task leaves. It is nil unless somebody waits for that.
	emptied chan struct{}
}

// add reports false, and adds nothing, if the partition is halted. That is asked under
// the lock, so nothing is added once a halt has been followed by awaitEmpty.
func (l *taskList) add(tasks []*schedule.Task[laneKey, task], halted func() bool) bool {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if halted() {
		return false
	}
	for _, scheduled := range tasks {
		t := scheduled.Value.state()
		t.arrived = now
		t.older = l.newest
		if l.newest == nil {
			l.oldest = t
		} else {
			l.newest.newer = t
		}
		l.newest = t
		l.cost.Add(t.cost)
	}
	return true
}

func (l *taskList) remove(t *taskState) {
	l.cost.Add(-t.cost)
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.older == nil {
		l.oldest = t.newer
	} else {
		t.older.newer = t.newer
	}
	if t.newer == nil {
		l.newest = t.older
	} else {
		t.newer.older = t.older
	}
	t.older, t.newer = nil, nil
	if l.oldest == nil && l.emptied != nil {
		close(l.emptied)
		l.emptied = nil
	}
}

// awaitEmpty waits until there are no tasks, or until the deadline.
func (l *taskList) awaitEmpty(deadline time.Time) {
	emptied := make(chan struct{})
	l.mu.Lock()
	if l.oldest == nil {
		close(emptied)
	} else {
		l.emptied = emptied
	}
	l.mu.Unlock()
	select {
	case <-emptied:
	case <-time.After(time.Until(deadline)):
	}
}

// oldestMessage passes over the lanes that snooze. It returns nil if no message is left.
func (l *taskList) oldestMessage() *message {
	l.mu.Lock()
	defer l.mu.Unlock()
	snoozing := map[laneKey]bool{}
	for t := l.oldest; t != nil; t = t.newer {
		m, ok := t.scheduled.Value.(*message)
		if !ok || snoozing[t.scheduled.Lane] {
			continue
		}
		if w := m.waitsFor.Load(); w == nil || !w.snoozed {
			return m
		}
		snoozing[t.scheduled.Lane] = true
	}
	return nil
}

// firstWithID returns the oldest message with that journal id, or nil.
func (l *taskList) firstWithID(id model.ID) *message {
	l.mu.Lock()
	defer l.mu.Unlock()
	for t := l.oldest; t != nil; t = t.newer {
		if m, ok := t.scheduled.Value.(*message); ok && m.hasID(id) {
			return m
		}
	}
	return nil
}
