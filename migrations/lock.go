package migrations

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const lockPollInterval = 100 * time.Millisecond

// exclusively runs work while no other caller works on the same schema.
//
// The lock belongs to a transaction on a connection of its own, because a session lock would stay
// behind in a transaction pooler. That transaction must hold no snapshot, or CREATE INDEX
// CONCURRENTLY would wait for it forever. Hence it polls instead of blocking, and relies on
// open for read committed and the simple protocol, which leaves no portal open.
func exclusively(ctx context.Context, config *pgx.ConnConfig, work func(*sql.DB) error) error {
	db := open(config)
	defer func() { _ = db.Close() }()

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := lockSchema(ctx, tx); err != nil {
		return err
	}
	return work(db)
}

func lockSchema(ctx context.Context, tx *sql.Tx) error {
	for {
		var locked sql.NullBool
		var searchPath string
		err := tx.QueryRowContext(ctx, `
			SELECT pg_try_advisory_xact_lock(hashtext('waybill migrate'), hashtext(current_schema())),
			       current_setting('search_path')`).Scan(&locked, &searchPath)
		switch {
		case err != nil:
			return fmt.Errorf("take the migration lock: %w", err)
		case !locked.Valid:
			return fmt.Errorf("no schema of the search path (%s) exists and is open to this role: create it, or grant USAGE and CREATE on it", searchPath)
		case locked.Bool:
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for another migration to finish: %w", ctx.Err())
		case <-time.After(lockPollInterval):
		}
	}
}
