package writer

import (
	"errors"
	"strings"

	"github.com/waybill-go/waybill/journal"
)

var (
	// ErrFenced means that the lease is over: it was closed, or the partition has
	// a newer owner.
	ErrFenced = errors.New("the partition's lease has ended")
	// ErrWentBack ends a lease whose durable writes the store no longer has.
	ErrWentBack = errors.New("the store has lost writes that it had confirmed")
	// ErrMigrated refuses a lease to a process that runs on the contract's tables
	// alone, since other replicas may have parked messages. Call [journal.DB.Check] again.
	ErrMigrated = errors.New("the store has been given Waybill's own tables")
	// ErrClosed means that the Writer stopped before the write was durable.
	ErrClosed = errors.New("the journal writer is closed")
)

const uniqueViolation = "23505"

func isRecordData(err error) bool {
	class, _ := journal.Classify(err)
	return class == journal.ClassRecordData
}

// isRowFault reports a failure that one row of a batch has caused.
func isRowFault(err error) bool { return isRecordData(err) || isCollision(err) }

// isAboutOneRow reports a failure that the rest of a batch need not share.
func isAboutOneRow(err error) bool { return isRowFault(err) || isRowLocked(err) }

// guardTripped reports whether a statement refused its own write, by setting the named
// NOT NULL column to NULL. See "Idioms that order and refuse writes" in journal/doc.go.
func guardTripped(err error, column string) bool {
	pgErr := journal.ServerError(err)
	return pgErr.Code == "23502" && pgErr.ColumnName == column
}

// isCollision reports a write to a row of another integration: refused by our
// guard, by row-level security (DB-3) or by the recovery triggers (DB-7).
func isCollision(err error) bool {
	pgErr := journal.ServerError(err)
	return guardTripped(err, "integration") ||
		pgErr.Code == "42501" && pgErr.Routine == "ExecWithCheckOptions" ||
		strings.Contains(pgErr.Message, "RECOVERY_SCOPE_MISMATCH")
}
