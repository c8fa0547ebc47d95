package journal

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrFenced means that the lease is over: it was closed, or the partition has
	// a newer owner.
	ErrFenced = errors.New("the partition's lease has ended")
	// ErrWentBack ends a lease whose durable writes the store no longer has.
	ErrWentBack = errors.New("the store has lost writes that it had confirmed")
	// ErrMigrated refuses a lease to a process that runs on the contract's tables
	// alone, since other replicas may have parked messages. Call [DB.Check] again.
	ErrMigrated = errors.New("the store has been given Waybill's own tables")
	// ErrClosed means that the Writer stopped before the write was durable.
	ErrClosed = errors.New("the journal writer is closed")
	// ErrNeedsOwnTables refuses a feature in a store that has only the contract's
	// tables.
	ErrNeedsOwnTables = errors.New("this needs Waybill's own tables: run `waybill migrate`")
)

// Class is the kind of a store failure (DB-4).
type Class string

// The classes of store failure. All but ClassRecordData hold the record back.
const (
	ClassRecordData  Class = "record-data"
	ClassReadOnly    Class = "read-only"
	ClassPrivilege   Class = "privilege"
	ClassSchema      Class = "schema"
	ClassUnavailable Class = "unavailable"
)

const uniqueViolation = "23505"

// errHeldBack marks a record-data failure that keeps coming (BAD-7).
var errHeldBack = errors.New("the store rejects one record after another, so they are held back")

// Classify returns a failure's class and its SQLSTATE, if it has one.
func Classify(err error) (Class, string) {
	code := serverError(err).Code
	switch {
	case errors.Is(err, errHeldBack):
		return ClassSchema, code
	case strings.HasPrefix(code, "22"), code == "54000":
		return ClassRecordData, code
	case code == "25006":
		return ClassReadOnly, code
	case code == "42501", strings.HasPrefix(code, "28"):
		return ClassPrivilege, code
	case strings.HasPrefix(code, "42"), strings.HasPrefix(code, "23"), code == "3D000", code == "3F000":
		return ClassSchema, code
	}
	return ClassUnavailable, code
}

// UnstorableError reports a record whose values Postgres rejects (BAD-4). It
// gives the SQLSTATE alone, since the server's text can quote the value.
type UnstorableError struct {
	SQLState string
	Record   fmt.Stringer
}

func (e *UnstorableError) Error() string {
	return fmt.Sprintf("The Message Store rejected the record's values with SQLSTATE %s (record %s)", e.SQLState, e.Record)
}

// serverError returns the server's error in err, or an empty one.
func serverError(err error) *pgconn.PgError {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr
	}
	return &pgconn.PgError{}
}

func isRecordData(err error) bool {
	class, _ := Classify(err)
	return class == ClassRecordData
}

// isRowFault reports a failure that one row of a batch has caused.
func isRowFault(err error) bool { return isRecordData(err) || isCollision(err) }

// guardTripped reports whether a statement refused itself. Our statements do so
// by setting the named NOT NULL column to NULL, which undoes the whole write
// without a second round trip.
func guardTripped(err error, column string) bool {
	pgErr := serverError(err)
	return pgErr.Code == "23502" && pgErr.ColumnName == column
}

// isCollision reports a write to a row of another integration: refused by our
// guard, by row-level security (DB-3) or by the recovery triggers (DB-7).
func isCollision(err error) bool {
	pgErr := serverError(err)
	return guardTripped(err, "integration") ||
		pgErr.Code == "42501" && pgErr.Routine == "ExecWithCheckOptions" ||
		strings.Contains(pgErr.Message, "RECOVERY_SCOPE_MISMATCH")
}
