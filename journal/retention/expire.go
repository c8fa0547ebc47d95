package retention

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

// RemoveExpired removes the expired payloads in the next page of a walk over
// an integration's log, and returns how many rows lost their bytes. The expiry
// stays, so a resend still says why it is refused.
//
// Stored headers go with the log row's payload, or after the retention where
// there never was one. Error bodies have an expiry of their own. Messages that wait, and rows that somebody has locked,
// are left for a later walk.
func RemoveExpired(ctx context.Context, db *journal.DB, integration string, retention time.Duration, w journal.Walk) (removed int, next journal.Walk, err error) {
	next, err = db.AdvanceWalk(ctx, "bip_message_log", "occurred_at", integration, w)
	if err != nil || next.After.Equal(w.After) {
		return 0, next, err
	}
	page := expiryPage(db)
	removal := `payload_bytes = NULL`
	if db.HashesPayloads() {
		removal += `, payload_sha256 = NULL`
	}
	var attempts, logs, headers, bodies int
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		update := func(count *int, query string, more ...any) {
			args := append([]any{integration, w.After, next.After, 2 * journal.WalkRows}, more...)
			sqlbuild.ScanRow(b.Queue(`WITH changed AS (`+query+` RETURNING 1) SELECT count(*) FROM changed`, args...), count)
		}
		update(&attempts, `
			UPDATE bip_message_attempt SET `+removal+` WHERE (message_id, attempt) IN (
				SELECT a.message_id, a.attempt FROM bip_message_log l JOIN bip_message_attempt a USING (message_id)
				WHERE `+page+` AND a.integration || '' = $1 AND a.payload_bytes IS NOT NULL AND a.payload_expires_at <= now()
				LIMIT $4 FOR NO KEY UPDATE OF a SKIP LOCKED)`)
		update(&logs, `
			UPDATE bip_message_log SET `+removal+` WHERE message_id = ANY(ARRAY(
				SELECT message_id FROM bip_message_log l
				WHERE `+page+` AND payload_bytes IS NOT NULL AND payload_expires_at <= now()
				LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED))`)
		if db.Features().Origins {
			update(&headers, `
				UPDATE waybill_message SET headers = NULL WHERE message_id = ANY(ARRAY(
					SELECT message_id FROM bip_message_log l JOIN waybill_message m USING (message_id)
					WHERE `+page+` AND m.headers IS NOT NULL AND l.payload_bytes IS NULL
						AND coalesce(l.payload_expires_at, l.updated_at + $5 * interval '1 millisecond') <= now()
					LIMIT $4 FOR NO KEY UPDATE OF m SKIP LOCKED))`, retention.Milliseconds())
		}
		if db.Features().StepResults {
			update(&bodies, `
				DELETE FROM waybill_error_body WHERE ctid = ANY(ARRAY(
					SELECT e.row FROM bip_message_log l, LATERAL (
						SELECT ctid AS row FROM waybill_error_body
						WHERE message_id = l.message_id AND integration = $1 AND (expires_at <= now() OR l.payload_deleted_at IS NOT NULL)
						FOR UPDATE SKIP LOCKED) e
					WHERE `+page+` LIMIT $4))`)
		}
	})
	if max(attempts, logs, headers, bodies) == 2*journal.WalkRows { // the same page has more
		next.After = w.After
		next.CaughtUp = false
	}
	return attempts + logs, next, err
}

// expiryPage selects integration $1's log rows from after $2 to $3 that do not wait.
func expiryPage(db *journal.DB) string {
	page := `l.integration = $1 AND l.occurred_at > $2 AND l.occurred_at <= $3`
	if db.Features().Parking {
		page += ` AND NOT EXISTS (SELECT FROM waybill_waiting w WHERE w.message_id = l.message_id OFFSET 0)`
	}
	return page
}

// CountExpired is [RemoveExpired] for a dry run.
func CountExpired(ctx context.Context, db *journal.DB, integration string, w journal.Walk) (count int, next journal.Walk, err error) {
	next, err = db.AdvanceWalk(ctx, "bip_message_log", "occurred_at", integration, w)
	if err != nil {
		return 0, next, err
	}
	const expired = `payload_bytes IS NOT NULL AND payload_expires_at <= now()`
	err = db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			SELECT coalesce(sum(((`+expired+`) IS TRUE)::int + (
				SELECT count(*) FROM bip_message_attempt WHERE message_id = l.message_id AND integration || '' = $1 AND `+expired+`)), 0)::int
			FROM bip_message_log l WHERE `+expiryPage(db), integration, w.After, next.After), &count)
	})
	return count, next, err
}
