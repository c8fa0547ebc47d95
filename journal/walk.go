package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

// WalkRows is how many rows one page of a walk covers. Rows with the same time as its last are added.
const WalkRows = 1000

// Walk is a cursor over an integration's rows in time order, on one of the
// contract's own indexes. It visits each row once, when the row is Lag old.
type Walk struct {
	// After is the time up to which rows have been visited.
	After time.Time
	Lag   time.Duration
	// CaughtUp means that the last page reached the youngest row that was due.
	CaughtUp bool
}

// AdvanceWalk returns the walk as it will be after its next page.
func (db *DB) AdvanceWalk(ctx context.Context, table, column, integration string, w Walk) (Walk, error) {
	err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			SELECT coalesce(max(at), $2), count(*) < $4 FROM (
				SELECT `+column+` AS at FROM `+table+`
				WHERE integration = $1 AND `+column+` > $2 AND `+column+` <= now() - $3 * interval '1 millisecond'
				ORDER BY 1 LIMIT $4) page`, integration, w.After, w.Lag.Milliseconds(), WalkRows),
			&w.After, &w.CaughtUp)
	})
	return w, err
}
