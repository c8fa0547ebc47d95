package recovery

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

// SignOut ends a console session on every replica. It is remembered for keep,
// which must outlast the session's cookie.
func SignOut(ctx context.Context, db *journal.DB, sessionID string, keep time.Duration) error {
	return db.Batch(ctx, func(b *pgx.Batch) {
		b.Queue(`DELETE FROM waybill_sign_out WHERE session_id IN (
			SELECT session_id FROM waybill_sign_out WHERE keep_until < now() FOR UPDATE SKIP LOCKED)`)
		b.Queue(`INSERT INTO waybill_sign_out VALUES ($1, now() + $2::interval) ON CONFLICT DO NOTHING`, sessionID, keep)
	})
}

// SignedOut says whether [SignOut] has ended the session.
func SignedOut(ctx context.Context, db *journal.DB, sessionID string) (out bool, err error) {
	err = db.Batch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`SELECT EXISTS (SELECT FROM waybill_sign_out WHERE session_id = $1)`, sessionID), &out)
	})
	return out, err
}
