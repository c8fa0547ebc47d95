package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
)

// Mark says what the contract's four statuses cannot say about an attempt.
type Mark string

// The marks. They are kept only beside Waybill's own tables.
const (
	// MarkUnsupported is on a FAILED attempt whose event type has no handler.
	MarkUnsupported Mark = "unsupported"
	// MarkDiscarded is on a COMPLETED attempt that the handler chose not to act on.
	MarkDiscarded Mark = "discarded"
	// MarkDuplicate counts the filtered repeats of a completed attempt.
	MarkDuplicate Mark = "duplicate"
	// MarkSuperseded is on an attempt that a later resend replaced.
	MarkSuperseded Mark = "superseded"
	// MarkOvertaken is on a resend that a newer message of its key has made stale.
	MarkOvertaken Mark = "overtaken"
	// MarkGone is on a FAILED attempt whose record left Kafka while it waited.
	MarkGone Mark = "gone"
	// MarkSkipped is on an attempt that an operator skipped.
	MarkSkipped Mark = "skipped"
)

// WaitState is why a message waits.
type WaitState string

// The states of a waiting message.
const (
	// WaitQueued runs as soon as it is first in its queue.
	WaitQueued WaitState = "queued"
	// WaitRetrying runs when it is due.
	WaitRetrying WaitState = "retrying"
	// WaitFailed is dead-lettered, and holds its key until a resend or a skip.
	WaitFailed WaitState = "failed"
	// WaitHandoff holds its key until the outside job or an operator settles it.
	WaitHandoff WaitState = "handoff"
)

// Wait parks a message in the queue of a lane.
type Wait struct {
	Lane uuid.UUID
	// Seq is its place, unless it has one: see [Lease.SeqOf] and [Lease.SeqAfter].
	Seq   int64
	State WaitState
	// Due is the time to the next try, or to a handoff's deadline (0 for none).
	Due    time.Duration
	Reason string
	JobID  string
	// Tries is the number of tries spent.
	Tries int
}

// Outcome is the end of a delivery, or of its stay in memory.
type Outcome struct {
	*Entry
	// Status is for the contract's rows. Empty leaves them alone.
	Status contract.Status
	Error  string
	// Retries were made, of MaxRetries allowed (JRN-13, JRN-14).
	Retries, MaxRetries int
	Steps               []contract.StepEntry
	// Reduced leaves out the envelope's text values and the steps (BAD-5).
	Reduced bool

	Mark       Mark
	MarkReason string

	// Slot is the message's place in a queue, if it has one. It gives that up
	// unless Wait is set.
	Slot *Slot
	Wait *Wait
	// Revived means that the message was taken from its queue, not polled.
	Revived bool
	// Withdraw, if set, fails the audit row of the entry's resend with this text.
	Withdraw string

	// Done is called once, with nil when the outcome is durable, or with
	// [ErrFenced] or [ErrClosed]. It must not block.
	Done func(error)

	lease       *Lease
	submittedID string // ID, before any mending
	serial      int64
	unstorable  bool // even the reduced outcome was rejected with its payload
	byPosition  bool
	aside       bool // it is in its lease's own queue
}

func (o *Outcome) size() int {
	if o.Entry == nil {
		return 0
	}
	return len(o.Record.Value) + len(o.Error)
}

// Submit queues an outcome for the next group commit, behind all that was
// submitted to this lease before.
func (l *Lease) Submit(o *Outcome) {
	o.lease = l
	if !l.outcomes.add(o) {
		o.Done(ErrClosed)
	}
}

// Flush returns a function that waits until all that was submitted so far is durable.
func (l *Lease) Flush() (wait func() error) {
	done := make(chan error, 1)
	l.Submit(&Outcome{Done: func(err error) { done <- err }})
	return func() error { return <-done }
}

func (w *Writer) writeOutcomes(batch []*Outcome) {
	var flushes []*Outcome
	batch = slices.DeleteFunc(batch, func(o *Outcome) bool {
		if o.Entry == nil {
			flushes = append(flushes, o)
			return true
		}
		if !o.aside {
			o.lease.serial++
			o.serial, o.submittedID = o.lease.serial, o.ID
		}
		return false
	})
	w.commitOutcomes(batch)
	for _, flush := range flushes {
		if !flush.passAside() {
			flush.Done(context.Cause(flush.lease.ctx))
		}
	}
}

// commitOutcomes makes the batch durable in order. One bad row does not fail
// its neighbours: the batch is halved until that row stands alone, and the row
// is then mended.
func (w *Writer) commitOutcomes(batch []*Outcome) {
	err := w.persist(w.ctx, StageOutcome, isRowFault, func() (err error) {
		batch, err = w.tryOutcomes(batch)
		if len(batch) != 1 || !isRowFault(err) {
			return err
		}
		o := batch[0]
		if trouble := w.mend(o, err); o.aside || !errors.Is(trouble, errHeldBack) {
			return trouble
		}
		o.lease.stepAside()
		return err
	})
	switch half := len(batch) / 2; {
	case isRowFault(err):
		if half > 0 {
			w.commitOutcomes(batch[:half])
		}
		w.commitOutcomes(batch[half:])
	default:
		for _, o := range batch {
			if err == nil {
				o.lease.written.Store(o.serial)
			}
			if err == nil && !o.Reduced {
				o.lease.rejections.Store(0)
			}
			o.Done(err)
		}
	}
}

// tryOutcomes writes the batch once. It ends the outcomes that no longer need
// writing, passes on those that go aside, and returns the others.
func (w *Writer) tryOutcomes(batch []*Outcome) ([]*Outcome, error) {
	for {
		batch = slices.DeleteFunc(batch, func(o *Outcome) bool {
			if o.passAside() {
				return true
			}
			err := context.Cause(o.lease.ctx)
			if err != nil || o.serial <= o.lease.written.Load() {
				o.Done(err)
				return true
			}
			return false
		})
		if len(batch) == 0 {
			return nil, nil
		}
		err := w.upsertOutcomes(batch)
		if !guardTripped(err, "write_serial") {
			return batch, err
		}
		if err := w.readFences(batch); err != nil {
			return batch, err
		}
	}
}

// readFences finds out why the fence refused a write: a partition has a newer
// owner, the store has lost earlier writes, or an earlier try of this write was
// committed although we saw it fail.
// It rewrites the rows, since only a clean commit of a write shows that the
// earlier one has reached a synchronous standby (DB-6).
func (w *Writer) readFences(batch []*Outcome) error {
	leases := map[int32]*Lease{}
	var ids []int32
	for _, o := range batch {
		leases[o.lease.id], ids = o.lease, append(ids, o.lease.id)
	}
	var id int32
	var epoch, serial int64
	written := map[*Lease]int64{}
	err := w.db.keyedBatch(w.ctx, func(b *pgx.Batch) {
		scanRows(b.Queue(`UPDATE waybill_partition SET write_serial = write_serial
			WHERE partition_id = ANY($1) RETURNING partition_id, epoch, write_serial`, ids),
			func() {
				l := leases[id]
				if l.stands(epoch, serial, l.written.Load()) {
					written[l] = serial
				}
			}, &id, &epoch, &serial)
	})
	if err != nil {
		return err
	}
	for l, serial := range written {
		l.written.Store(serial)
	}
	return nil
}

// mend changes an outcome that the store rejects into the next best one. It
// returns cause to have it tried again, or else trouble that holds it back.
func (w *Writer) mend(o *Outcome, cause error) error {
	entry := *o.Entry // the engine still reads the original
	positionID := contract.PositionID(w.config.Integration, o.Record.Position)
	switch {
	case isCollision(cause) && o.ID == o.Envelope.MessageID:
		// The other integration wrote after our admission, or its row is hidden from us.
		entry.ID, entry.Known = contract.ScopedID(w.config.Integration, o.ID), nil
		o.Entry, o.Steps = &entry, slices.Clone(o.Steps)
		if err := cmp.Or(w.Admit(o.lease.ctx, []*Entry{&entry}), w.rekeySteps(o)); errors.Is(err, ErrClosed) {
			return err
		}
	case isCollision(cause) || o.ID == positionID && o.unstorable:
		return heldBack(cause)
	case !o.Reduced:
		if err := o.lease.countRejection(cause); errors.Is(err, errHeldBack) {
			return err
		}
		o.Reduced, o.Error = true, (&UnstorableError{serverError(cause).Code, o.Record.Position}).Error()
	case !o.unstorable:
		o.unstorable = true
	default:
		entry.ID = positionID
		o.Entry = &entry
	}
	return cause
}
