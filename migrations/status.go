package migrations

import (
	"context"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
)

// Unreadable as [Status.Applied] means that the login may not read VersionTable.
const Unreadable = -1

// Status is what [Up] and [Grant] have done so far.
type Status struct {
	// Tables counts the store's tables on the search path.
	Tables int
	// Applied is the store's schema version, 0 without Waybill's own tables. Newest is this release's.
	Applied, Newest int64
	// MissingGrants holds the statements that Grant would run.
	MissingGrants string
}

// Inspect reads the store's status for a role. It changes nothing, and any login may call it.
func Inspect(ctx context.Context, tx pgx.Tx, role string) (Status, error) {
	var s Status
	names, err := fs.Glob(files, "waybill/*.sql")
	if err == nil {
		s.Newest, err = goose.NumericComponent(names[len(names)-1])
	}
	if err == nil {
		err = tx.QueryRow(ctx, missingRights, role, VersionTable).Scan(&s.MissingGrants, &s.Tables)
	}
	var readable *bool
	if err == nil {
		err = tx.QueryRow(ctx, `SELECT has_table_privilege(to_regclass($1), 'SELECT')`, VersionTable).Scan(&readable)
	}
	switch {
	case err != nil || readable == nil:
	case *readable:
		err = tx.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM `+VersionTable).Scan(&s.Applied)
	default:
		s.Applied = Unreadable
	}
	return s, err
}
