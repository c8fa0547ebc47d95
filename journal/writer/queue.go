package writer

import "sync"

// A batch ends at whichever limit comes first. Beyond these, a statement gains
// nothing and only delays the rows at its head.
const (
	maxBatchRows  = 1000
	maxBatchBytes = 4 << 20
)

// queue feeds a group commit. It has no limit of its own: the engine's memory
// budget bounds what can be in it.
type queue[T any] struct {
	size func(T) int

	mu     sync.Mutex
	filled sync.Cond
	items  []T
	closed bool
}

func newQueue[T any](size func(T) int) *queue[T] {
	q := &queue[T]{size: size}
	q.filled.L = &q.mu
	return q
}

// add reports false once the queue is closed.
func (q *queue[T]) add(item T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.items = append(q.items, item)
		q.filled.Signal()
	}
	return !q.closed
}

func (q *queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.filled.Broadcast()
}

// serve hands write whatever has accumulated, until the queue is closed and empty.
func (q *queue[T]) serve(write func([]T)) {
	for batch := q.take(); len(batch) > 0; batch = q.take() {
		write(batch)
		clear(batch)
	}
}

func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.items) == 0 && !q.closed {
		q.filled.Wait()
	}
	n := 0
	for bytes := 0; n < min(len(q.items), maxBatchRows) && bytes < maxBatchBytes; n++ {
		bytes += q.size(q.items[n])
	}
	batch := q.items[:n:n]
	q.items = q.items[n:]
	return batch
}
