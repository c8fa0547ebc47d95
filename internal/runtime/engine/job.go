package engine

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal/model"
)

type laneKey struct {
	partition int32
	lane      uuid.UUID
}

// partitionLane is for records that keep their partition's order.
var partitionLane uuid.UUID

// soloPrefix starts the lane of a single record, which holds no key.
const soloPrefix = ^uint64(0)

func soloLane() uuid.UUID {
	var lane uuid.UUID
	binary.BigEndian.PutUint64(lane[:8], soloPrefix)
	binary.BigEndian.PutUint64(lane[8:], rand.Uint64()) //nolint:gosec // it only has to differ from the others
	return lane
}

func isSolo(lane uuid.UUID) bool { return binary.BigEndian.Uint64(lane[:8]) == soloPrefix }

// job is a message in memory, or a look at a held key's queue.
type job struct {
	delivery.Delivery
	task      schedule.Task[laneKey, *job]
	partition *partition
	identity  *identity
	cost      int64

	// waitLane is where the message would park. It differs from the task's lane
	// only for a record without a key, which keeps its partition's order in
	// memory but holds nothing while it is parked.
	waitLane uuid.UUID
	// slot is its place in a queue, once it has one.
	slot *model.QueuePosition
	// page is set on a message that was read from a queue, not polled.
	page *page
	// verdict is set on a message from the store that is not to be run.
	verdict *delivery.Verdict
	// look is set on a job that is no message.
	look *look

	// askedToTakeOver is the slot that it last tried to take over.
	askedToTakeOver model.QueuePosition
	// refreshed is when its facts were last read at its turn.
	refreshed time.Time
	// notOvertaken means that its key has been found to have no newer completed message.
	notOvertaken bool

	// The partition's list of jobs in order of arrival, under partition.mu.
	older, newer *job
	early        bool
	arrived      time.Time
	// For reports on stalls.
	started atomic.Int64 // Unix nanoseconds, or 0 while the handler is not running
	wait    atomic.Pointer[wait]
}

// wait is what a job that is neither queued nor running is waiting for.
type wait struct {
	what    string
	failure string
	until   time.Time
}

var (
	waitsForJournal = &wait{what: "waits for its journal row"}
	waitsForCommit  = &wait{what: "waits for its offset to be committed"}
)

// newJob wraps a record. From here on the job shares the live state of its id,
// which must begin before the store is read.
func (e *Engine) newJob(p *partition, record contract.Record) *job {
	j := &job{partition: p, cost: e.buffer.cost(record.Size())}
	j.Init(e.Plan, record)
	j.Digest = e.writer.DigestOf(j.Envelope.MessageID, j.Record.Value)
	j.identity, j.FirstInMemory = e.identities.join(&j.Entry)
	j.Shared, j.Store = &j.identity.Shared, p
	j.task.Value, j.task.Gates = j, [2]*schedule.Gate{&j.identity.gate, j.Route.Gate}
	return j
}

func (j *job) setLane(lane uuid.UUID) {
	j.task.Lane, j.waitLane = laneKey{j.partition.number, lane}, lane
}

// chooseLane places a record, once it is admitted.
func (e *Engine) chooseLane(j *job) {
	lease := j.partition.lease
	switch {
	case j.Known != nil && lease.Owns(j.Known.Waiting):
		j.setLane(j.Known.Waiting.Lane) // a resend goes where its message waits, whatever its key
	case e.Ordering == Unordered:
		j.setLane(soloLane())
	case e.Ordering == ByPartition:
		j.setLane(partitionLane)
	case j.Record.Key == nil:
		j.setLane(partitionLane)
		j.waitLane = soloLane()
	default:
		j.setLane(model.KeyLane(j.Record.Key))
	}
}

// enqueue hands jobs of one partition to the scheduler with add, or drops them
// if the partition has been halted.
func (e *Engine) enqueue(p *partition, jobs []*job, add func(...*schedule.Task[laneKey, *job])) {
	if !p.enter(jobs) {
		for _, j := range jobs {
			e.identities.leave(j.identity)
		}
		return
	}
	tasks := make([]*schedule.Task[laneKey, *job], len(jobs))
	for i, j := range jobs {
		e.buffer.add(j.cost)
		j.task.Rank, tasks[i] = e.ranks.Add(1), &j.task
	}
	add(tasks...)
	e.evictIfHalted(p)
}

// evictIfHalted drops a halted partition's jobs that have not started. Whoever
// gives the scheduler a job calls it afterwards, in case the halt came between.
func (e *Engine) evictIfHalted(p *partition) {
	if p.halted() {
		for _, task := range e.scheduler.Remove(func(j *job) bool { return j.partition == p }) {
			e.release(task.Value)
		}
	}
}

// abandon ends a started job without an outcome. Its partition's next owner
// will read the record again.
func (e *Engine) abandon(j *job) {
	j.partition.halt()
	e.drop(j)
}

// drop ends a started job that has nothing to record.
func (e *Engine) drop(j *job) {
	e.scheduler.Done(&j.task)
	e.release(j)
}

// release gives back what a job held in memory.
func (e *Engine) release(j *job) {
	e.identities.leave(j.identity)
	e.buffer.add(-j.cost)
	j.partition.leave(j)
}
