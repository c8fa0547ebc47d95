package marker

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/puddle/v2"

	"github.com/waybill-go/waybill/journal/model"
)

// PageRows is the most that [Target.Old] returns at once.
const PageRows = 1000

// A marker is kept for a week whatever the journal says, since a journal can go back in
// time: by a failover, or by a restore from a backup.
const oldSQL = `
	SELECT message_id, step_id, attempt, committed_at FROM waybill_marker
	WHERE integration = $1 AND committed_at >= $2 AND committed_at < now() - interval '7 days'
		AND (committed_at, message_id, step_id) > ($2, $3, $4)
	ORDER BY committed_at, message_id, step_id LIMIT $5`

// removeSQL spares a marker that a redo has renewed meanwhile, and waits for none that is in use.
const removeSQL = `
	DELETE FROM waybill_marker WHERE ctid = ANY(ARRAY(
		SELECT m.ctid FROM unnest($2::text[], $3::text[], $4::int[]) old (message_id, step_id, attempt), LATERAL (
			SELECT ctid FROM waybill_marker
			WHERE (message_id, step_id, integration || '', attempt) = (old.message_id, old.step_id, $1, old.attempt)
			FOR UPDATE SKIP LOCKED) m))`

// Old returns the next page of an integration's markers that are old enough to go.
// The zero MarkerRef comes before all.
func (t *Target) Old(ctx context.Context, integration string, after model.MarkerRef) (page []model.MarkerRef, err error) {
	err = t.maintain(ctx, func(b *pgx.Batch) {
		b.Queue(oldSQL, integration, after.CommittedAt, after.MessageID, after.StepID, PageRows).Query(func(rows pgx.Rows) (err error) {
			page, err = pgx.CollectRows(rows, pgx.RowToStructByPos[model.MarkerRef])
			return err
		})
	})
	return page, err
}

// Remove deletes markers.
func (t *Target) Remove(ctx context.Context, integration string, markers []model.MarkerRef) error {
	if len(markers) == 0 {
		return nil
	}
	var ids, steps []string
	var attempts []int32
	for _, m := range markers {
		ids = append(ids, m.MessageID)
		steps = append(steps, m.StepID)
		attempts = append(attempts, m.Attempt)
	}
	return t.maintain(ctx, func(b *pgx.Batch) { b.Queue(removeSQL, integration, ids, steps, attempts) })
}

// maintain runs statements in one round trip, at a level where they conflict with no step.
func (t *Target) maintain(ctx context.Context, queue func(*pgx.Batch)) error {
	var b pgx.Batch
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(`SET LOCAL enable_seqscan = off`)
	b.Queue(`SET LOCAL jit = off`)
	queue(&b)
	b.Queue(`COMMIT`)
	return t.pool.SendBatch(ctx, &b).Close()
}

// Each calls work for every target, and forgets those whose pool has been closed.
func (all *Targets) Each(work func(*Target) error) (failures error) {
	for pool, target := range all.byPool.Range {
		err := work(target.(*Target))
		if errors.Is(err, puddle.ErrClosedPool) {
			all.byPool.Delete(pool)
		} else {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
