package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// ErrRowLocked wraps the failure of a write that waited too long for some message's row.
var ErrRowLocked = errors.New("another session has locked a message's row")

const (
	lockNotAvailable = "55P03"

	// firstLockWait is longer than the lock of an ordinary transaction lasts. Once it has
	// run out, writes wait only for briefLockWait, until none has met a locked row for
	// lockMemory. That makes it quick to find the row by halving its batch.
	firstLockWait = time.Second
	briefLockWait = 25 * time.Millisecond
	lockMemory    = 15 * time.Second
)

// RunUnlessLocked is [DB.Run] for a write that many keys share. It soon gives up on a
// message's row, with [ErrRowLocked]. A lock on a table or a partition would stop any
// part of the write as well, so it waits for those as long as usual.
func (db *DB) RunUnlessLocked(ctx context.Context, s *sqlbuild.Statement, query string) ([]string, error) {
	defer s.Release()
	sql := s.SQL(query)
	result, err := db.run(ctx, s, sql, db.rowLockTimeout(s.NewRows))
	if ServerError(err).Code != lockNotAvailable {
		return result, err
	}
	if !db.waitedForRow(ctx, err) {
		return db.run(ctx, s, sql, nil)
	}
	db.lastRowLock.Store(new(time.Now()))
	return nil, fmt.Errorf("%w: %w", ErrRowLocked, err)
}

// rowLockTimeout returns nil for the configured timeout. New rows keep that (DB-5), since
// nobody can have locked them for long.
func (db *DB) rowLockTimeout(newRows bool) []byte {
	wait := firstLockWait
	last := db.lastRowLock.Load()
	switch {
	case last != nil && time.Since(*last) < lockMemory:
		wait = briefLockWait
	case newRows && db.options.LockTimeout > 0:
		return nil
	}
	if db.options.LockTimeout > 0 {
		wait = min(wait, db.options.LockTimeout)
	}
	return []byte(millis(wait))
}

// waitedForRow reports whether a lock timeout was about a message's row. The error's
// context names the table of the row. There is none for a wait for a table, nor for a wait
// behind another session that wants the same row, so pg_locks must tell those two apart.
func (db *DB) waitedForRow(ctx context.Context, timeout error) bool {
	if where := ServerError(timeout).Where; where != "" {
		return !strings.Contains(where, "waybill_partition")
	}
	var queuedForRow bool
	err := db.Batch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			SELECT EXISTS (SELECT FROM (`+storeLocks+`) l WHERE locktype = 'tuple' AND relname <> 'waybill_partition')
				AND NOT EXISTS (SELECT FROM (`+storeLocks+`) l WHERE locktype = 'relation'
					AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock'))`), &queuedForRow)
	})
	return err == nil && queuedForRow
}

// storeLocks gives the locks on the store's tables and their rows, with the table's name.
const storeLocks = `
	SELECT l.*, c.relname::text FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
	WHERE l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND c.relkind IN ('r', 'p') AND c.relname ~ '^(bip|waybill)_' AND pg_table_is_visible(c.oid)`

// RowLock is another session's lock on a row of a message.
type RowLock struct {
	ID model.ID
	// Table is empty if no session was found.
	Table string
	// PID is 0 for a prepared transaction, which has no session.
	PID               int32
	User, Application string
	// Certain means that the row itself names the session's transaction. It does not if it
	// is not committed yet, or was locked in a savepoint or by several sessions. The
	// session is then the oldest that writes to the table.
	Certain bool
}

// String names the row and the session.
func (l RowLock) String() string {
	if l.Table == "" {
		return fmt.Sprintf("a row of message %q is locked by another Postgres session", l.ID)
	}
	by := "by"
	if !l.Certain {
		by = "probably by"
	}
	holder := fmt.Sprintf("Postgres session %d (user %q, application %q)", l.PID, l.User, l.Application)
	if l.PID == 0 {
		holder = "a prepared transaction (see pg_prepared_xacts)"
	}
	return fmt.Sprintf("the row of message %q in %s is locked, %s %s", l.ID, l.Table, by, holder)
}

// FindRowLock returns who has locked a row of the message. cause is the [ErrRowLocked] of
// its write. Any login may see this much of other sessions.
func (db *DB) FindRowLock(ctx context.Context, id model.ID, needs Needs, cause error) (RowLock, error) {
	tables := []string{logTable.name, attemptTable.name}
	if needs.Ledger {
		tables = append(tables, ledgerTable.name)
	}
	if !db.Features().ContractOnly() {
		tables = append(tables, "waybill_message", "waybill_mark", "waybill_waiting", "waybill_step_result")
	}
	// A row's xmax is the transaction that last locked or changed it.
	rows := make([]string, len(tables))
	for i, table := range tables {
		rows[i] = `SELECT '` + table + `' AS relname, xmax AS locker FROM ` + table + ` WHERE message_id = $1`
	}
	lock := RowLock{ID: id}
	err := db.KeyedBatch(ctx, func(b *pgx.Batch) {
		sqlbuild.ScanRow(b.Queue(`
			WITH lockers AS MATERIALIZED (
				SELECT relname, virtualtransaction FROM (`+strings.Join(rows, " UNION ALL ")+`) r
				JOIN pg_locks x ON x.transactionid = r.locker AND x.mode = 'ExclusiveLock')
			SELECT relname, coalesce(pid, 0), coalesce(usename::text, ''), coalesce(application_name, ''), certain
			FROM (`+storeLocks+`) l LEFT JOIN pg_stat_activity USING (pid),
				LATERAL (SELECT (relname, virtualtransaction) IN (TABLE lockers) AS certain, strpos($2, relname) > 0 AS named) hints
			WHERE mode IN ('RowShareLock', 'RowExclusiveLock') AND (certain OR named)
			ORDER BY certain DESC, named DESC, age(backend_xid) DESC NULLS LAST LIMIT 1`, id, ServerError(cause).Where),
			&lock.Table, &lock.PID, &lock.User, &lock.Application, &lock.Certain)
	})
	return lock, err
}
