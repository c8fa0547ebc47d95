package schedule

import "time"

// Task is one piece of work in a lane. Set its exported fields before adding it.
type Task[K comparable, V any] struct {
	Lane  K
	Value V
	// Tenant shares the workers equally with other tenants. Rank orders its lanes that are ready: lowest first.
	Tenant string
	Rank   uint64
	// Urgent tasks go first, and start even while the scheduler is held back.
	Urgent bool
	// Gates that are not nil must all have room before the task starts.
	Gates [2]*Gate

	lane      *lane[K, V]
	next      *Task[K, V]
	hasWorker bool
}

// lane is a FIFO of tasks. At any moment it is in one place: ready (in the
// heap), at a gate, delayed, asleep, or busy with a task that was taken from it.
type lane[K comparable, V any] struct {
	head, tail   *Task[K, V]
	busy, asleep bool
	index        int // in the heap, or -1
	gate         *Gate
	alarm        *time.Timer
}

func (l *lane[K, V]) pushBack(t *Task[K, V]) {
	t.lane, t.next = l, nil
	if l.head == nil {
		l.head = t
	} else {
		l.tail.next = t
	}
	l.tail = t
}

func (l *lane[K, V]) pushFront(t *Task[K, V]) {
	if l.head == nil {
		l.tail = t
	}
	t.lane, t.next = l, l.head
	l.head = t
}

func (l *lane[K, V]) pop() *Task[K, V] {
	t := l.head
	l.head, t.next = t.next, nil
	if l.head == nil {
		l.tail = nil
	}
	return t
}

// Gate limits how many of the tasks that share it run at once. A task that
// finds it full holds up its own lane and takes no worker. A gate belongs to one
// scheduler.
type Gate struct {
	Limit int

	running int
	// Each waiter makes its lane ready, and reports false if the lane has moved on.
	waiters []func() bool
}

func (g *Gate) full() bool { return g != nil && g.running >= g.Limit }

// admitOne lets the next waiting lane try again, if there is room.
func (g *Gate) admitOne() {
	for g != nil && !g.full() && len(g.waiters) > 0 {
		wake := g.waiters[0]
		g.waiters[0], g.waiters = nil, g.waiters[1:]
		if wake() {
			return
		}
	}
}
