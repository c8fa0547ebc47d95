package journal

import (
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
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

// ErrHeldBack wraps a record-data failure that keeps coming (BAD-7).
var ErrHeldBack = errors.New("the store rejects one record after another, so they are held back")

// Classify returns a failure's class and its SQLSTATE, if it has one.
func Classify(err error) (Class, string) {
	code := ServerError(err).Code
	switch {
	case errors.Is(err, ErrHeldBack):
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

// needsNewConnection reports whether the failure may be the connection's own. After a failover, only
// a new connection reaches the new primary. And a session outlives its role, as when Vault revokes
// one: it then lacks rights, or finds no table because it may not see the schema. A connection
// that is only seconds old has the current login, so replacing it would not help.
func needsNewConnection(err error, age time.Duration) bool {
	const freshLogin = 2 * time.Second
	switch ServerError(err).Code {
	case "25006":
		return true
	case "42501", "42P01", "42704":
		return age > freshLogin
	}
	return false
}

// ServerError returns the server's error in err, or an empty one.
func ServerError(err error) *pgconn.PgError {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr
	}
	return &pgconn.PgError{}
}
