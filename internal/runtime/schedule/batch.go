package schedule

import (
	"container/heap"
	"context"
	"slices"
	"time"
)

// Group is a set of tasks that can share a worker, as a [Batch]. Groups are told apart by
// their address. The limits are for whoever gathers a batch.
type Group struct {
	Items, Bytes int
	Wait         time.Duration
}

// Halve assigns members of a group to two new ones, so that no batch has more than half of them.
func Halve[T any](group *Group, members []T, assign func(member T, half *Group)) {
	for some := range slices.Chunk(members, max(1, (len(members)+1)/2)) {
		half := &Group{Items: len(some), Bytes: group.Bytes, Wait: group.Wait}
		for _, member := range some {
			assign(member, half)
		}
	}
}

// pool has the ready lanes whose first tasks are of one group and one tenant. Only the first
// of them is on offer to workers, and none while a batch is being gathered. Idle workers
// would otherwise take a lane each, and make many batches of one.
type pool[K comparable, V any] struct {
	key     poolKey
	ready   indexedHeap[*pooledLane[K, V]]
	offered *lane[K, V]
	// leader is the task that was handed out last, until its batch is sealed or it has yielded.
	leader *Task[K, V]
	// batch is the leader's, once it has one.
	batch *Batch[K, V]
	// atGate means that it waits for room at its tasks' shared gate.
	atGate bool
}

type poolKey struct {
	group  *Group
	tenant string
}

// pooledLane is a lane as its pool's heap sees it.
type pooledLane[K comparable, V any] lane[K, V]

func (l *pooledLane[K, V]) Before(other *pooledLane[K, V]) bool {
	if l.head.Urgent != other.head.Urgent {
		return l.head.Urgent
	}
	return l.head.Rank < other.head.Rank
}

func (l *pooledLane[K, V]) SetIndex(i int) { l.poolIndex = i }

func (p *pool[K, V]) first() *lane[K, V] {
	if len(p.ready) == 0 {
		return nil
	}
	return (*lane[K, V])(p.ready[0])
}

func (s *Scheduler[K, V]) enterPool(l *lane[K, V]) {
	key := poolKey{l.head.Group, l.head.Tenant}
	p := s.pools[key]
	if p == nil {
		p = &pool[K, V]{key: key}
		s.pools[key] = p
	}
	l.pool = p
	heap.Push(&p.ready, (*pooledLane[K, V])(l))
	s.offer(p)
	if p.batch != nil {
		p.batch.wake()
	}
}

func (s *Scheduler[K, V]) leavePool(l *lane[K, V]) {
	p := l.pool
	l.pool = nil
	heap.Remove(&p.ready, l.poolIndex)
	s.offer(p)
}

// offer brings the pool's offer to workers up to date, and forgets a pool that is idle.
func (s *Scheduler[K, V]) offer(p *pool[K, V]) {
	var next *lane[K, V]
	if p.leader == nil && !p.atGate {
		next = p.first()
		if next == nil {
			delete(s.pools, p.key)
		}
	}
	if next == p.offered {
		return
	}
	if p.offered != nil {
		s.ready.remove(p.offered)
	}
	p.offered = next
	if next != nil {
		s.ready.add(next)
		s.changed.Signal()
	}
}

// poolWaitsAtGate queues the lane's whole pool at the shared gate, if that is full.
func (s *Scheduler[K, V]) poolWaitsAtGate(l *lane[K, V]) bool {
	p, g := l.pool, l.head.Gates[sharedGate]
	if !g.full() {
		return false
	}
	p.atGate = true
	s.offer(p)
	g.waiters = append(g.waiters, func() bool {
		p.atGate = false
		s.offer(p)
		return p.offered != nil
	})
	return true
}

// endLead lets the next batch of the task's pool begin.
func (s *Scheduler[K, V]) endLead(t *Task[K, V]) {
	if p := t.leads; p != nil {
		t.leads = nil
		p.leader, p.batch = nil, nil
		s.offer(p)
	}
}

// Batch hands out more tasks of a group to the worker that has the first. It has that worker
// and the shared gate until End. Until then the lanes of its tasks stay busy as well, so that
// they become ready together, and fill the next batch. Each task still needs its Done or Retry.
type Batch[K comparable, V any] struct {
	scheduler *Scheduler[K, V]
	// seat stands in for the first task as the holder of the worker.
	seat  Task[K, V]
	lanes []heldLane[K, V]
	// open has those of its lanes whose next task may be of the group.
	open  []*lane[K, V]
	woken chan struct{}
}

type heldLane[K comparable, V any] struct {
	*lane[K, V]
	key K
}

// Gather starts a batch with a task of a group, which Next has handed out.
func (s *Scheduler[K, V]) Gather(first *Task[K, V]) *Batch[K, V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &Batch[K, V]{scheduler: s, woken: make(chan struct{}, 1)}
	b.seat = Task[K, V]{Tenant: first.Tenant, hasWorker: true, leads: first.leads}
	b.seat.held[sharedGate] = first.held[sharedGate]
	b.seat.leads.leader, b.seat.leads.batch = &b.seat, b
	first.hasWorker, first.leads, first.held[sharedGate] = false, nil, nil
	b.keep(first)
	return b
}

// Next hands out another task: the next of a lane that the batch has, or else the first of the
// oldest lane that is ready. It returns nil if there is none by the deadline, or when ctx ends.
func (b *Batch[K, V]) Next(ctx context.Context, deadline time.Time) *Task[K, V] {
	for {
		if t := b.take(); t != nil {
			return t
		}
		select {
		case <-b.woken:
		case <-time.After(time.Until(deadline)):
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (b *Batch[K, V]) take() *Task[K, V] {
	s, p := b.scheduler, b.seat.leads
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(b.open) > 0 {
		l := b.open[len(b.open)-1]
		b.open = b.open[:len(b.open)-1]
		switch t := l.head; {
		case t == nil:
			l.awaitedBy = b
		case p.key == poolKey{t.Group, t.Tenant} && !t.Gates[ownGate].full():
			return l.handOut(ownGate + 1)
		}
	}
	for l := p.first(); l != nil; l = p.first() {
		s.leavePool(l)
		if !s.waitAtGate(l, ownGate+1) {
			return l.handOut(ownGate + 1)
		}
	}
	return nil
}

// Keep makes a task from Next part of the batch. Without it, nothing more is taken from its lane.
func (b *Batch[K, V]) Keep(t *Task[K, V]) {
	b.scheduler.mu.Lock()
	defer b.scheduler.mu.Unlock()
	b.keep(t)
}

func (b *Batch[K, V]) keep(t *Task[K, V]) {
	l := t.lane
	if l.busy == 1 { // the task is the first of its lane here
		l.busy++
		b.lanes = append(b.lanes, heldLane[K, V]{l, t.Lane})
	}
	b.open = append(b.open, l)
}

// refill is for a lane of the batch that was empty, and no longer is.
func (b *Batch[K, V]) refill(l *lane[K, V]) {
	l.awaitedBy = nil
	b.open = append(b.open, l)
	b.wake()
}

func (b *Batch[K, V]) wake() {
	select {
	case b.woken <- struct{}{}:
	default:
	}
}

// Seal ends the gathering, so that another worker can begin the group's next batch.
func (b *Batch[K, V]) Seal() {
	b.scheduler.mu.Lock()
	defer b.scheduler.mu.Unlock()
	for _, l := range b.lanes {
		l.awaitedBy = nil
	}
	b.scheduler.endLead(&b.seat)
}

// End gives back the worker, and lets each lane move on once its tasks are done. It follows Seal.
func (b *Batch[K, V]) End() {
	s := b.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range b.lanes {
		l.busy--
		s.place(l.lane, l.key)
	}
	s.yield(&b.seat)
}
