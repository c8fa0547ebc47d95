package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// SignOut ends a console session on every replica. It is remembered for keep,
// which must outlast the session's cookie.
func (db *DB) SignOut(ctx context.Context, sessionID string, keep time.Duration) error {
	return db.batch(ctx, func(b *pgx.Batch) {
		b.Queue(`DELETE FROM waybill_sign_out WHERE session_id IN (
			SELECT session_id FROM waybill_sign_out WHERE keep_until < now() FOR UPDATE SKIP LOCKED)`)
		b.Queue(`INSERT INTO waybill_sign_out VALUES ($1, now() + $2::interval) ON CONFLICT DO NOTHING`, sessionID, keep)
	})
}

// SignedOut says whether [DB.SignOut] has ended the session.
func (db *DB) SignedOut(ctx context.Context, sessionID string) (out bool, err error) {
	err = db.batch(ctx, func(b *pgx.Batch) {
		scanRow(b.Queue(`SELECT EXISTS (SELECT FROM waybill_sign_out WHERE session_id = $1)`, sessionID), &out)
	})
	return out, err
}
