// Package schedule runs tasks in lanes: those of one lane one at a time and in
// order, those of different lanes side by side.
//
// A task that Next hands out has a worker and keeps its lane busy. It gives back
// the worker with Yield, and the lane with Done or Retry. A lane that waits thus
// never costs another lane its turn.
//
// Of the lanes that are ready, the next to start belongs to the tenant with the
// fewest workers. Within a tenant, it is the one whose first task is oldest.
//
// A worker that is handed a task of a [Group] can gather more of them into a [Batch],
// several of one lane included.
package schedule

import (
	"sync"
	"time"
)

// Scheduler is safe for concurrent use. Each goroutine that calls Next is a worker.
type Scheduler[K comparable, V any] struct {
	mu      sync.Mutex
	changed sync.Cond
	lanes   map[K]*lane[K, V]
	ready   turns[K, V]
	pools   map[poolKey]*pool[K, V]
	running int

	paused, alone, closed bool
}

// New returns an empty Scheduler.
func New[K comparable, V any]() *Scheduler[K, V] {
	s := &Scheduler[K, V]{lanes: map[K]*lane[K, V]{}, ready: turns[K, V]{byName: map[string]*tenant[K, V]{}}}
	s.pools = map[poolKey]*pool[K, V]{}
	s.changed.L = &s.mu
	return s
}

// Push adds tasks to the ends of their lanes.
func (s *Scheduler[K, V]) Push(tasks ...*Task[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tasks {
		l := s.laneOf(t)
		l.pushBack(t)
		if l.head == t {
			s.place(l, t.Lane)
		}
	}
}

// PushFront adds tasks, in their order, ahead of all that wait in their lanes. It wakes
// a lane that sleeps, but does not cut the delay of a Retry short.
func (s *Scheduler[K, V]) PushFront(tasks ...*Task[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := len(tasks) - 1; i >= 0; i-- {
		l := s.laneOf(tasks[i])
		s.displace(l)
		l.asleep = false
		l.pushFront(tasks[i])
		s.place(l, tasks[i].Lane)
	}
}

// Next waits for a task that may start. It returns nil once the scheduler is closed.
func (s *Scheduler[K, V]) Next() *Task[K, V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		if t := s.take(); t != nil {
			return t
		}
		s.changed.Wait()
	}
	return nil
}

func (s *Scheduler[K, V]) take() *Task[K, V] {
	for l := s.choose(); l != nil; l = s.choose() {
		t := l.head
		switch {
		case l.pool == nil:
			s.ready.remove(l)
		case s.poolWaitsAtGate(l):
			continue
		default:
			t.leads = l.pool
			l.pool.leader = t
			s.leavePool(l)
		}
		if s.waitAtGate(l, len(t.Gates)) {
			s.endLead(t)
			continue
		}
		l.handOut(len(t.Gates))
		t.hasWorker = true
		s.ready.started(t)
		s.running++
		return t
	}
	return nil
}

// Claim hands out a task that is first in its lane, whatever it waits for, and without
// a worker. It reports false if the task is not first, or if its lane is busy.
func (s *Scheduler[K, V]) Claim(t *Task[K, V]) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := t.lane
	if l == nil || l.busy > 0 || l.head != t {
		return false
	}
	s.endWait(l)
	l.handOut(0)
	return true
}

// endWait takes a lane out of wherever it waits, before its head goes.
func (s *Scheduler[K, V]) endWait(l *lane[K, V]) {
	s.displace(l)
	l.asleep = false
	if l.alarm != nil {
		l.alarm.Stop()
		l.alarm = nil
	}
}

// Yield gives back the task's worker and gates. Its lane stays busy.
func (s *Scheduler[K, V]) Yield(t *Task[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.yield(t)
}

// Done ends the task, and lets its lane move on.
func (s *Scheduler[K, V]) Done(t *Task[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.yield(t)
	t.lane.busy--
	s.place(t.lane, t.Lane)
}

// Retry puts the task back at the head of its lane, which waits for delay. Several tasks
// of one lane must be put back last first.
func (s *Scheduler[K, V]) Retry(t *Task[K, V], delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.putBack(t)
	if delay <= 0 {
		s.place(l, t.Lane)
		return
	}
	var alarm *time.Timer
	alarm = time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.alarm == alarm {
			l.alarm = nil
			s.place(l, t.Lane)
		}
	})
	l.alarm = alarm
}

// Sleep puts the task back at the head of its lane, which sleeps until Wake.
func (s *Scheduler[K, V]) Sleep(t *Task[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putBack(t).asleep = true
}

// Wake ends the task's sleep, and reports false if it was not asleep.
func (s *Scheduler[K, V]) Wake(t *Task[K, V]) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := t.lane
	if !l.asleep || l.head != t {
		return false
	}
	l.asleep = false
	s.place(l, t.Lane)
	return true
}

func (s *Scheduler[K, V]) putBack(t *Task[K, V]) *lane[K, V] {
	s.yield(t)
	t.lane.busy--
	t.lane.pushFront(t)
	return t.lane
}

// Remove takes out the matching tasks that have not been handed out, sleeping
// ones included, and returns them.
func (s *Scheduler[K, V]) Remove(match func(V) bool) []*Task[K, V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	var removed []*Task[K, V]
	for key, l := range s.lanes {
		headGoes := l.head != nil && match(l.head.Value)
		if headGoes {
			s.endWait(l)
		}
		rest := lane[K, V]{head: l.head}
		l.head, l.tail = nil, nil
		for rest.head != nil {
			if t := rest.pop(); match(t.Value) {
				removed = append(removed, t)
			} else {
				l.pushBack(t)
			}
		}
		if headGoes {
			s.place(l, key)
		}
	}
	for _, t := range removed {
		t.passGatesOn()
	}
	return removed
}

// Pause keeps tasks that are not urgent from starting.
func (s *Scheduler[K, V]) Pause(on bool) { s.set(&s.paused, on) }

// Alone lets only one task have a worker at a time.
func (s *Scheduler[K, V]) Alone(on bool) { s.set(&s.alone, on) }

// Close makes Next return nil.
func (s *Scheduler[K, V]) Close() { s.set(&s.closed, true) }

func (s *Scheduler[K, V]) set(flag *bool, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *flag != on {
		*flag = on
		s.changed.Broadcast()
	}
}

func (s *Scheduler[K, V]) laneOf(t *Task[K, V]) *lane[K, V] {
	l := s.lanes[t.Lane]
	if l == nil {
		l = &lane[K, V]{index: -1}
		s.lanes[t.Lane] = l
	}
	return l
}

// place makes a lane ready, or forgets it if it is empty, unless it is busy, delayed or asleep.
func (s *Scheduler[K, V]) place(l *lane[K, V], key K) {
	switch {
	case l.awaitedBy != nil:
		l.awaitedBy.refill(l)
	case l.busy > 0 || l.asleep || l.alarm != nil:
	case l.head == nil:
		delete(s.lanes, key)
	case l.head.Group != nil:
		s.enterPool(l)
	default:
		s.ready.add(l)
		s.changed.Signal()
	}
}

// displace takes a lane out of the heap, or away from its gate, before its head changes.
func (s *Scheduler[K, V]) displace(l *lane[K, V]) {
	switch {
	case l.pool != nil:
		s.leavePool(l)
		l.head.passGatesOn()
	case l.index >= 0:
		s.ready.remove(l)
		l.head.passGatesOn()
	}
	l.gate = nil
}

func (s *Scheduler[K, V]) choose() *lane[K, V] {
	l := s.ready.first()
	if l == nil || s.alone && s.running > 0 || s.paused && !l.head.Urgent {
		return nil
	}
	return l
}

// waitAtGate queues the lane at the first full one among that many gates of its head, if there is one.
func (s *Scheduler[K, V]) waitAtGate(l *lane[K, V], gates int) bool {
	t := l.head
	for _, g := range t.Gates[:gates] {
		if !g.full() {
			continue
		}
		l.gate = g
		g.waiters = append(g.waiters, func() bool {
			if l.gate != g {
				return false
			}
			l.gate = nil
			s.place(l, t.Lane)
			return true
		})
		t.passGatesOn()
		return true
	}
	return false
}

func (s *Scheduler[K, V]) yield(t *Task[K, V]) {
	held := t.held
	t.held = [2]*Gate{}
	for _, g := range held {
		if g != nil {
			g.running--
		}
	}
	for _, g := range held {
		g.admitOne()
	}
	if !t.hasWorker {
		return
	}
	t.hasWorker = false
	s.running--
	s.ready.stopped(t)
	s.endLead(t)
	if s.alone {
		s.changed.Signal()
	}
}

// passGatesOn offers the room that the task had, or was woken for, to the next in line.
func (t *Task[K, V]) passGatesOn() {
	for _, g := range t.Gates {
		g.admitOne()
	}
}
