package writer

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

// Calls asks for times at which the handler may be called. They follow those that any
// replica of the integration has reserved before.
type Calls struct {
	Count    int64
	Interval time.Duration
	// The first is at most Lateness in the past. Reservations beyond the Horizon are ignored.
	Lateness, Horizon time.Duration
}

// ReserveCalls returns how long it is until the first of the calls, by the store's
// clock. It tries once.
func (w *Writer) ReserveCalls(ctx context.Context, c Calls) (wait time.Duration, err error) {
	err = w.db.Batch(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT set_config('synchronous_commit', 'off', true)`) // a crash can lose only times that have passed
		sqlbuild.ScanRow(b.Queue(reserveCallsSQL,
			w.config.Integration, c.Interval, time.Duration(c.Count-1)*c.Interval, c.Lateness, c.Horizon),
			&wait)
	})
	return wait, err
}
