package journal

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/offsets"
)

// Partition describes the input partition that a [Lease] is taken on.
type Partition struct {
	Topic    string
	TopicID  uuid.UUID
	Number   int32
	Ordering string
	// Committed is the group's offset.
	Committed int64
	// Reset means that Waybill did not commit that offset, so nothing beyond it
	// counts as done.
	Reset bool
}

// Inheritance is what earlier owners left in a partition.
type Inheritance struct {
	// Journalled offsets must not run again.
	Journalled offsets.Set
	Held       []uuid.UUID
	// Uncommitted lists, by offset, what waits by position beyond the commit.
	Uncommitted map[int64]Slot
	// Crashes counts the owners in a row that died before they had got going.
	Crashes int
	// Suspects are the offsets that were running alone when an owner died.
	Suspects []int64
}

// Lease is the ownership of one partition. Taking it fences every earlier
// owner. On the contract's tables alone it fences nobody, and nothing can wait.
type Lease struct {
	writer   *Writer
	outcomes *queue[*Outcome]
	ctx      context.Context
	end      context.CancelCauseFunc

	id             int32
	epoch, seqBase int64
	partition      Partition

	// serial numbers the outcomes, and written is the last one known to be
	// durable after a write that seemed to fail. aside is set once an outcome has
	// been held back. The shared queue's goroutine owns all three, but leaves
	// written to aside's.
	serial, written int64
	aside           *queue[*Outcome]
	rejections      atomic.Int32
}

// Acquire takes the lease on a partition. The lease ends when ctx does. It
// fails only then, or with a [*MismatchError].
func (w *Writer) Acquire(ctx context.Context, p Partition) (*Lease, Inheritance, error) {
	l := &Lease{writer: w, partition: p, outcomes: w.outcomes[int(p.Number)%len(w.outcomes)]}
	l.ctx, l.end = context.WithCancelCause(ctx)
	var left Inheritance
	if !w.db.OwnTables() {
		return l, left, nil
	}
	var ordering string
	err := w.persist(ctx, StageWaiting, nil, func() error {
		return w.db.keyedBatch(ctx, func(b *pgx.Batch) { l.raiseEpoch(b, &left.Crashes, &ordering) })
	})
	if err == nil && ordering != p.Ordering {
		l.Release(ctx)
		err = &MismatchError{fmt.Sprintf("messages are waiting in %s/%d under WAYBILL_ORDERING=%s: "+
			"go back to that ordering until none are left", p.Topic, p.Number, ordering)}
	}
	if err == nil {
		err = l.batch(func(b *pgx.Batch) { l.inherit(b, &left) })
	}
	if err != nil {
		l.end(err)
		return nil, left, err
	}
	return l, left, nil
}

func (l *Lease) raiseEpoch(b *pgx.Batch, crashes *int, ordering *string) {
	p := l.partition
	const ours = `(integration, topic, kafka_partition) = ($1, $2, $3)`
	// Locking first gives the next statements a view of the old owner's last write.
	b.Queue(`SELECT FROM waybill_partition WHERE `+ours+` FOR NO KEY UPDATE`, l.writer.config.Integration, p.Topic, p.Number)
	b.Queue(`
		WITH reset AS (
			UPDATE waybill_partition p
			SET seq_base = (SELECT coalesce(max(seq) + 1, 0) FROM waybill_waiting w WHERE w.partition_id = p.partition_id)
			WHERE `+ours+` AND ($4 OR topic_id <> $5) RETURNING partition_id),
		suspects AS (DELETE FROM waybill_suspect WHERE partition_id IN (TABLE reset))
		DELETE FROM waybill_progress WHERE partition_id IN (TABLE reset)`,
		l.writer.config.Integration, p.Topic, p.Number, p.Reset, p.TopicID)
	scanRow(b.Queue(`
		INSERT INTO waybill_partition AS p (integration, topic, kafka_partition, topic_id, ordering)
		VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (integration, topic, kafka_partition) DO UPDATE
		SET epoch = p.epoch + 1, write_serial = 0, topic_id = EXCLUDED.topic_id, released = false,
			crashes = p.crashes + (NOT p.released)::int,
			ordering = CASE WHEN EXISTS (SELECT FROM waybill_hold h WHERE h.partition_id = p.partition_id)
				THEN p.ordering ELSE EXCLUDED.ordering END
		RETURNING partition_id, epoch, seq_base, crashes, ordering`,
		l.writer.config.Integration, p.Topic, p.Number, p.TopicID, p.Ordering),
		&l.id, &l.epoch, &l.seqBase, crashes, ordering)
}

func (l *Lease) inherit(b *pgx.Batch, left *Inheritance) {
	*left = Inheritance{Crashes: left.Crashes, Uncommitted: map[int64]Slot{}}
	var r offsets.Range
	scanRows(b.Queue(`
		SELECT lower(r), upper(r) FROM unnest((
			SELECT range_agg(offsets) FROM waybill_progress WHERE partition_id = $1 AND upper(offsets) > $2)) r`,
		l.id, l.partition.Committed),
		func() { left.Journalled = append(left.Journalled, r) }, &r.First, &r.End)
	slot := Slot{PartitionID: l.id}
	scanRows(b.Queue(`SELECT lane FROM waybill_hold WHERE partition_id = $1`, l.id),
		func() { left.Held = append(left.Held, slot.Lane) }, &slot.Lane)
	var offset int64
	scanRows(b.Queue(`
		SELECT kafka_offset, lane, seq FROM waybill_waiting
		WHERE partition_id = $1 AND seq >= $2 AND kafka_offset >= $3 AND by_position`, l.id, l.seqBase, l.partition.Committed),
		func() { left.Uncommitted[offset] = slot }, &offset, &slot.Lane, &slot.Seq)
	scanRows(b.Queue(`SELECT kafka_offset FROM waybill_suspect WHERE partition_id = $1`, l.id),
		func() { left.Suspects = append(left.Suspects, offset) }, &offset)
	l.handBack(b)
}

// handBack lets operators change the waiting messages that an owner had taken.
func (l *Lease) handBack(b *pgx.Batch) {
	b.Queue(`UPDATE waybill_hold SET running_through = NULL
		WHERE partition_id = $1 AND due_at IS NOT NULL AND running_through IS NOT NULL AND `+stillOwned, l.id, l.epoch)
}

// batch retries a transaction for as long as the lease lasts.
func (l *Lease) batch(queue func(*pgx.Batch)) error {
	return l.writer.persist(l.ctx, StageWaiting, nil, func() error { return l.writer.db.keyedBatch(l.ctx, queue) })
}

// Context ends with the lease. Its cause is [ErrFenced] if the store ended it.
func (l *Lease) Context() context.Context { return l.ctx }

// SlotFor returns the place that a record takes when it parks in a lane.
func (l *Lease) SlotFor(lane uuid.UUID, offset int64) Slot {
	return Slot{l.id, lane, l.seqBase + offset}
}

// Owns reports whether the slot is in this lease's partition.
func (l *Lease) Owns(slot *Slot) bool { return slot != nil && slot.PartitionID == l.id }

// Release ends the lease, and tells the next owner that this one did not crash.
// It tries once: at worst, the next owner counts one crash too many.
func (l *Lease) Release(ctx context.Context) {
	l.end(context.Canceled)
	if l.writer.db.OwnTables() {
		_ = l.writer.db.keyedBatch(ctx, func(b *pgx.Batch) {
			b.Queue(`UPDATE waybill_partition SET released = true WHERE partition_id = $1 AND epoch = $2`, l.id, l.epoch)
			l.handBack(b)
		})
	}
}

// Forget drops the notes on journalled offsets that Kafka's commit now covers,
// and merges the rest, which pile up behind a stuck record. It tries once.
func (l *Lease) Forget(ctx context.Context, committed int64) error {
	return l.writer.db.keyedBatch(ctx, func(b *pgx.Batch) {
		b.Queue(`
			WITH noted AS (DELETE FROM waybill_progress WHERE partition_id = $1 AND `+stillOwned+` RETURNING offsets)
			INSERT INTO waybill_progress (partition_id, offsets)
			SELECT $1, range_agg(offsets) * int8multirange(int8range($3, NULL)) FROM noted
			WHERE upper(offsets) > $3 HAVING count(*) > 0`, l.id, l.epoch, committed)
	})
}

// stillOwned tests the lease whose id and epoch are $1 and $2.
const stillOwned = `EXISTS (SELECT FROM waybill_partition WHERE partition_id = $1 AND epoch = $2)`
