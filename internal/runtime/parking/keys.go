// Package parking is one partition's side of its parked messages.
//
// A message that has to wait for long is parked: it is written to a queue in
// Postgres, and its offset can be committed. Its key is then held, which means that
// later records of the key are parked behind it. A queue is named by its lane, which
// is a hash of the key.
//
// [Keys] knows which keys are held. A [Drain] takes a queue's messages back out, page
// by page, once its first message may run.
//
// The scheduler runs one task of a lane at a time. A key becomes held or free only
// in the task that its lane is running, so no record can pass a queue.
package parking

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/buffer"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// soloPrefix starts the lane of a single message, which holds no key.
const soloPrefix = ^uint64(0)

// SoloLane returns a new lane, for a message that waits alone.
func SoloLane() uuid.UUID {
	var lane uuid.UUID
	binary.BigEndian.PutUint64(lane[:8], soloPrefix)
	binary.BigEndian.PutUint64(lane[8:], rand.Uint64())
	return lane
}

// IsSolo reports whether the lane is from [SoloLane].
func IsSolo(lane uuid.UUID) bool { return binary.BigEndian.Uint64(lane[:8]) == soloPrefix }

// Store has the queues. It is the partition's lease, whose methods say more.
type Store interface {
	Take(lane uuid.UUID, count, bytes int) (writer.Page, error)
	TakeMore(last model.QueuePosition, count, bytes int) ([]writer.Parked, error)
	RefreshHold(lane uuid.UUID) (writer.Head, error)
	SeqOf(offset int64) int64
	SeqAfter(last int64) int64
}

// Config is what [Keys] needs of its partition.
type Config struct {
	Store Store
	// Barrier returns what waits until the lane's outcomes so far are durable.
	Barrier func(lane uuid.UUID) (wait func() error)
	Buffer  *buffer.Buffer
	// Finish lets the commit pass the offset of a record that was pinned.
	Finish func(offset int64)
	// Held gives the last seq in each queue that earlier owners left, and Pinned the
	// positions of the records that they kept uncommitted, by offset.
	Held   map[uuid.UUID]int64
	Pinned map[int64]model.QueuePosition
}

// Keys is the state of a partition's held keys. It is safe for concurrent use.
type Keys struct {
	store   Store
	barrier func(lane uuid.UUID) (wait func() error)
	buffer  *buffer.Buffer
	finish  func(offset int64)

	// starting makes it one act to note a drain and to schedule it. Without it, a
	// resend could see the note, go to the front of its lane, and then be passed by
	// the drain's delayed task.
	starting sync.Mutex

	mu     sync.Mutex
	byLane map[uuid.UUID]key
	drains int
	// unpolled has the inherited pins whose record has not been polled again yet, by offset.
	unpolled map[int64]*pin
	closed   bool
}

// key is all that is in memory of a queue, however long that is.
type key struct {
	held, draining bool
	lastSeq        int64
	pins           map[int64]*pin // by seq
}

// New takes over the queues that earlier owners left.
func New(config Config) *Keys {
	k := &Keys{
		store: config.Store, barrier: config.Barrier, buffer: config.Buffer, finish: config.Finish,
		byLane: map[uuid.UUID]key{}, unpolled: map[int64]*pin{},
	}
	for lane, lastSeq := range config.Held {
		k.set(lane, key{held: !IsSolo(lane), lastSeq: lastSeq})
	}
	for offset, at := range config.Pinned {
		k.unpolled[offset] = &pin{offset: offset}
		k.addPin(at, k.unpolled[offset])
	}
	return k
}

// set stores a key's state, or forgets the key if there is nothing to know.
func (k *Keys) set(lane uuid.UUID, state key) {
	if state.held || state.draining || len(state.pins) > 0 {
		k.byLane[lane] = state
	} else {
		delete(k.byLane, lane)
	}
}

// IsHeld reports whether a new message of the lane has to be parked.
func (k *Keys) IsHeld(lane uuid.UUID) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.byLane[lane].held
}

// Arrival is a message that is about to be parked.
type Arrival struct {
	Lane uuid.UUID
	// Position is the place that it has already, or nil.
	Position *model.QueuePosition
	// Offset is its record's. A resend from the inbox has no record of its own.
	Offset    int64
	FromInbox bool
}

// Hold holds the message's key, and returns its seq: its place in the queue.
func (k *Keys) Hold(a Arrival) (seq int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	state := k.byLane[a.Lane]
	if !state.held {
		state.lastSeq = -1
	}
	switch {
	case a.Position != nil:
		seq = a.Position.Seq
	case a.FromInbox:
		seq = k.store.SeqAfter(state.lastSeq)
	default:
		seq = k.store.SeqOf(a.Offset)
	}
	state.held = !IsSolo(a.Lane)
	state.lastSeq = max(state.lastSeq, seq)
	k.set(a.Lane, state)
	return seq
}

// catchUp follows what the store says of the head of a queue. Messages before that
// have run or been skipped, and an empty queue frees its key.
func (k *Keys) catchUp(lane uuid.UUID, head writer.Head) {
	k.mu.Lock()
	var left []*pin
	for seq := range k.byLane[lane].pins {
		if head.Empty || seq < head.FirstSeq {
			left = append(left, k.removePin(lane, seq))
		}
	}
	state := k.byLane[lane]
	state.held = state.held && !head.Empty
	k.set(lane, state)
	k.mu.Unlock()
	k.release(left...)
}
