package marker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

const fencePause = 20 * time.Millisecond

// endFormerOwnersSQL counts the transactions that hold the lock of one of our partitions ($1)
// under another owner than ours ($2), and ends their sessions where our login may.
const endFormerOwnersSQL = `
	SELECT count(*), count(CASE WHEN pg_has_role(r.oid, 'USAGE') AND (NOT r.rolsuper OR current_setting('is_superuser')::boolean)
		THEN pg_terminate_backend(l.pid) END)
	FROM pg_locks l
	JOIN unnest($1::int[], $2::int[]) ours (partition, owner) ON l.classid = ours.partition::oid AND l.objid <> ours.owner::oid
	JOIN pg_stat_activity a ON a.pid = l.pid AND a.datname = current_database()
	JOIN pg_roles r ON r.oid = a.usesysid
	WHERE l.locktype = 'advisory' AND l.objsubid = 2 AND l.mode = 'ShareLock'`

// fence returns once no former owner of the partitions has a transaction open in the target.
// One under another login cannot be ended, and is left to the server's idle timeout.
func (t *Target) fence(ctx context.Context, conn *pgx.Conn, calls []*delivery.Call, tenures []*delivery.Tenure) error {
	unfenced := func(tenure *delivery.Tenure) bool {
		_, fenced := tenure.Fenced.Load(t)
		return !fenced
	}
	for slices.ContainsFunc(tenures, unfenced) {
		// A former owner must not end the sessions of the present one.
		if err := confirm(calls, tenures); err != nil {
			return err
		}
		var open int
		if err := conn.QueryRow(ctx, endFormerOwnersSQL, lockArguments(tenures)...).Scan(&open, nil); err != nil {
			return ours(fmt.Errorf("look for transactions of the partition's former owner: %w", err))
		}
		if open == 0 {
			for _, tenure := range tenures {
				tenure.Fenced.Store(t, true)
			}
			return nil
		}
		if err := backoff.Sleep(ctx, fencePause); err != nil {
			return &unreachableError{fmt.Errorf("the partition's former owner has a transaction open: %w", err)}
		}
	}
	return nil
}
