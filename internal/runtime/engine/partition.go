package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// partition is one stretch of ownership of an input partition. One that is
// revoked and comes back is a new partition, which inherits nothing in memory.
type partition struct {
	session *session
	number  int32

	// Each context ends with the one before it. The lease lives in owned,
	// handlers run in running, and jobs start only while open lasts.
	owned, running, open        context.Context
	disown, interrupt, stopOpen context.CancelFunc

	// ready is closed once the lease is taken, or cannot be. lease is nil then.
	ready chan struct{}
	lease *writer.Lease

	usage atomic.Int64 // of the buffer
	// fetchPaused belongs to the polling goroutine.
	fetchPaused bool
	// placingLook makes noting a look and scheduling it one act, so that a lane
	// which is said to have a look cannot get it later, ahead of a resend.
	placingLook sync.Mutex
	// takingResends is held from a read of the inbox until its jobs are scheduled.
	takingResends sync.Mutex

	mu             sync.Mutex
	tracker        *offsets.Tracker
	oldest, newest *job
	idle           chan struct{} // closed when the last job leaves, if anyone waits
	commits
	holds
	probation
	inbox inbox
	// clearances are by record key. hasClearances spares most messages the lock.
	clearances       map[string]clearance
	hasClearances    atomic.Bool
	logStart, logEnd int64
}

// newPartition starts to take the lease. from is what the group has committed.
func (s *session) newPartition(number int32, from offsets.Checkpoint, ours bool) *partition {
	p := &partition{session: s, number: number, ready: make(chan struct{}), tracker: offsets.NewTracker(from)}
	p.owned, p.disown = context.WithCancel(context.Background())
	p.running, p.interrupt = context.WithCancel(p.owned)
	p.open, p.stopOpen = context.WithCancel(p.running)
	p.wanted, p.committed, p.anchored = from, from, ours
	p.held, p.looking = map[uuid.UUID]int64{}, map[uuid.UUID]struct{}{}
	p.inbox.taken, p.clearances = map[int64]struct{}{}, map[string]clearance{}
	s.tasks.Go(func() {
		defer close(p.ready)
		if err := p.acquire(from, ours); err != nil && !p.halted() {
			s.end(err)
		}
	})
	return p
}

func (p *partition) acquire(from offsets.Checkpoint, ours bool) error {
	s := p.session
	// A process that froze since the assignment must not fence the real owner.
	if err := s.membership.confirm(p.open); err != nil {
		return err
	}
	giveUp := context.AfterFunc(p.open, p.disown)
	lease, left, err := s.writer.Acquire(p.owned, writer.Partition{
		Topic: s.Topic, TopicID: s.topicID, Number: p.number, Ordering: string(s.Ordering),
		Committed: from.Offset, Stamp: from.Stamp, Reset: !ours,
	})
	giveUp()
	if err != nil {
		return err
	}
	committed := from.Offset
	if left.WentBack {
		if from, err = p.rereadFrom(left); err != nil {
			return err
		}
	}
	if from.Offset != committed {
		p.halt() // what has been fetched lies beyond records that must run first
	}
	context.AfterFunc(lease.Context(), func() {
		p.interrupt()
		if err := context.Cause(lease.Context()); errors.Is(err, writer.ErrFenced) || errors.Is(err, writer.ErrWentBack) {
			s.end(err)
		}
	})
	p.mu.Lock()
	from.Beyond = offsets.NewSet(append(left.Journalled, from.Beyond...))
	p.lease, p.tracker = lease, offsets.NewTracker(from)
	p.inheritHolds(left)
	p.probation = probation{crashes: left.Crashes, suspects: left.Suspects, since: time.Now(), runsBefore: s.runsAlone.Load()}
	p.mu.Unlock()
	if left.WentBack {
		p.recoverRollback(committed, from.Offset)
	}
	s.reviewCaution()
	s.lookAtAgenda.send()
	return nil
}

// leased returns the lease, or nil while it has not been taken.
func (p *partition) leased() *writer.Lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lease
}

// halt lets no further job start.
func (p *partition) halt() { p.stopOpen() }

func (p *partition) halted() bool { return p.open.Err() != nil }

// enter adds jobs to the partition, unless it is halted.
func (p *partition) enter(jobs []*job) bool {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.halted() {
		return false
	}
	for _, j := range jobs {
		j.arrived, j.older, j.early = now, p.newest, p.countEarly()
		if p.newest == nil {
			p.oldest = j
		} else {
			p.newest.newer = j
		}
		p.newest = j
		p.usage.Add(j.cost)
	}
	return true
}

func (p *partition) leave(j *job) {
	p.usage.Add(-j.cost)
	p.mu.Lock()
	defer p.mu.Unlock()
	if j.older == nil {
		p.oldest = j.newer
	} else {
		j.older.newer = j.newer
	}
	if j.newer == nil {
		p.newest = j.older
	} else {
		j.newer.older = j.older
	}
	j.older, j.newer = nil, nil
	if j.Inbox != nil {
		p.leaveInbox(j)
	}
	if j.early {
		p.earlyOpen--
	}
	if p.oldest == nil && p.idle != nil {
		close(p.idle)
		p.idle = nil
	}
}

// awaitIdle waits until the partition has no jobs, or until the deadline.
func (p *partition) awaitIdle(deadline time.Time) {
	idle := make(chan struct{})
	p.mu.Lock()
	if p.oldest == nil {
		close(idle)
	} else {
		p.idle = idle
	}
	p.mu.Unlock()
	select {
	case <-idle:
	case <-time.After(time.Until(deadline)):
	}
}

// finish notes that a polled record is journalled.
func (p *partition) finish(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tracker.Finish(offset)
}

// The methods below make a partition the delivery.Store of its messages.

func (p *partition) Confirm(ctx context.Context) error {
	if err := p.session.membership.confirm(ctx); err != nil {
		return err
	}
	// Checked second: a membership that was lost and gained anew has ended the partition.
	return errors.Join(p.running.Err(), p.lease.Context().Err())
}

func (p *partition) LookUpStep(ctx context.Context, key string) (model.DeliveredStep, bool, error) {
	return p.session.writer.LookUpStep(ctx, key)
}

func (p *partition) RecordStep(outcome model.StepOutcome) error { return p.lease.RecordStep(outcome) }

func (p *partition) Features() model.Features { return p.session.DB.Features() }
