package writer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
)

// Another session can keep a message's row locked for any time, as with an open
// transaction in psql. Claims, steps and outcomes are written in batches that many keys
// share, so the write that needs such a row leaves its batch, and waits alone.

const (
	lockPollInterval = 500 * time.Millisecond
	// maxLockPolls bounds the time between two tries, in case the lock that was found is
	// not the one that stopped the write.
	maxLockPolls = 20
	// lockReportLasts bridges the try between two waits.
	lockReportLasts = 3 * time.Second
)

func isRowLocked(err error) bool { return errors.Is(err, journal.ErrRowLocked) }

// LockedRow is a row that some message has to wait for.
type LockedRow struct {
	journal.RowLock
	// Since is when a write first gave up on it.
	Since time.Time

	// searched means that its lock has been looked for. Only then is it reported.
	searched bool
	waiters  int
	lastWait time.Time
}

// lockedRows has the rows that are being waited for.
type lockedRows struct {
	// finding keeps the look-ups of any number of waiters to one connection.
	finding sync.Mutex

	mu   sync.Mutex
	byID map[model.ID]*LockedRow
}

// LockedRows returns the rows that messages are waiting for, the oldest first.
func (w *Writer) LockedRows() []LockedRow {
	all := &w.locked
	all.mu.Lock()
	defer all.mu.Unlock()
	all.removeEnded()
	var rows []LockedRow
	for _, row := range all.byID {
		if row.searched {
			rows = append(rows, *row)
		}
	}
	slices.SortFunc(rows, func(a, b LockedRow) int { return a.Since.Compare(b.Since) })
	return rows
}

func (all *lockedRows) removeEnded() {
	maps.DeleteFunc(all.byID, func(_ model.ID, row *LockedRow) bool {
		return row.waiters == 0 && time.Since(row.lastWait) > lockReportLasts
	})
}

// addWaiters counts waiters for the id's row in, or out if n is negative.
func (all *lockedRows) addWaiters(id model.ID, n int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.removeEnded()
	if all.byID[id] == nil {
		all.byID[id] = &LockedRow{RowLock: journal.RowLock{ID: id}, Since: time.Now()}
	}
	all.byID[id].waiters += n
	all.byID[id].lastWait = time.Now()
}

// awaitRow returns when it is worth trying the write again that failed with cause. It
// holds no connection meanwhile, and fails only when ctx ends.
func (w *Writer) awaitRow(ctx context.Context, id model.ID, cause error) error {
	w.locked.addWaiters(id, 1)
	defer w.locked.addWaiters(id, -1)
	for poll := range maxLockPolls {
		if !w.isCertainlyLocked(ctx, id, cause) && poll > 0 {
			break
		}
		if err := backoff.Sleep(ctx, lockPollInterval); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// isCertainlyLocked looks for the row's lock, and keeps what it finds for [Writer.LockedRows].
func (w *Writer) isCertainlyLocked(ctx context.Context, id model.ID, cause error) bool {
	w.locked.finding.Lock()
	defer w.locked.finding.Unlock()
	lock, err := w.db.FindRowLock(ctx, id, w.config.Needs, cause)
	if err != nil { // the next write reports a store that does not answer
		return false
	}
	w.locked.mu.Lock()
	defer w.locked.mu.Unlock()
	row := w.locked.byID[id]
	row.searched = true
	if lock.Table != "" {
		row.RowLock = lock
	}
	return lock.Certain
}

// blockLane takes an outcome whose row is locked out of its partition's order. Its lane's
// later outcomes and barriers collect behind it, and the other lanes go on. When the row
// may be free, a submission that unblocks the lane is sent through the lease's queue.
func (w *Writer) blockLane(o *submission, cause error) {
	l := o.lease
	blocked := newQueue((*submission).size)
	l.blocked[o.Lane] = blocked
	o.moveToBlockedLane()
	id := o.ID
	w.writers.Go(func() {
		ctx, cancel := context.WithCancel(l.ctx)
		defer cancel()
		defer context.AfterFunc(w.ctx, cancel)()
		_ = w.awaitRow(ctx, id, cause) // if the lease or the Writer has ended, so do the outcomes
		l.submit(&submission{unblocks: blocked, done: func(err error) {
			blocked.close()
			blocked.serve(func(batch []*submission) {
				for _, o := range batch {
					o.done(err)
				}
			})
		}})
	})
}

// moveToBlockedLane puts an outcome or a barrier behind its lane's locked outcome, if
// there is one, and reports whether it did.
func (o *submission) moveToBlockedLane() bool {
	l := o.lease
	if len(l.blocked) == 0 {
		return false
	}
	blocked := l.blocked[o.lane()]
	if blocked == nil {
		return false
	}
	if o.Outcome != nil && o.Wait != nil { // a record without a key parks in another lane than it ran in
		l.blocked[o.Wait.Lane] = blocked
	}
	o.serial = 0
	if !blocked.add(o) {
		o.done(cmp.Or(context.Cause(l.ctx), ErrClosed))
	}
	return true
}

// unblockLane writes what has collected in a blocked lane. If the row is still locked,
// that blocks the lane anew.
func (w *Writer) unblockLane(signal *submission) {
	blocked := signal.unblocks
	for lane, q := range signal.lease.blocked {
		if q == blocked {
			delete(signal.lease.blocked, lane)
		}
	}
	blocked.close()
	blocked.serve(func(batch []*submission) {
		for _, o := range batch {
			o.inOwnQueue = signal.inOwnQueue // the lease may have got its own queue meanwhile
		}
		w.writeOutcomes(batch)
	})
}
