package journal

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement builds one bulk write: a WITH query whose rows arrive as binary
// arrays, one a column.
//
// It is one statement so that the server takes no lock before it has all the
// data: a process that freezes while sending blocks nobody. It names its
// parameter types because pgx, without a prepared statement to describe them,
// would send text, which doubles every payload.
type statement struct {
	parts []string
	data  []byte
	ends  []int // of each parameter in data
	oids  []uint32
	// keepPlan allows one plan for all runs. It is for the statements that every
	// message passes through, whose plan does not depend on a table's size.
	keepPlan bool
}

var statements = sync.Pool{New: func() any { return new(statement) }}

func newStatement() *statement {
	s := statements.Get().(*statement)
	*s = statement{parts: s.parts[:0], data: s.data[:0], ends: s.ends[:0], oids: s.oids[:0]}
	return s
}

// with adds a named part. The query's verbs are filled from args, which are
// placeholders and other SQL of ours, never values.
func (s *statement) with(name, query string, args ...any) {
	s.parts = append(s.parts, name+" AS ("+fmt.Sprintf(query, args...)+")")
}

// bind ends the parameter that was appended to data, and returns its placeholder.
func (s *statement) bind(oid uint32) string {
	s.ends, s.oids = append(s.ends, len(s.data)), append(s.oids, oid)
	return "$" + strconv.Itoa(len(s.oids))
}

func (s *statement) text(value string) string {
	s.data = append(s.data, value...)
	return s.bind(pgtype.TextOID)
}

// sql returns the statement's text, ending in the given query.
func (s *statement) sql(query string) string {
	return "WITH " + strings.Join(s.parts, ",\n") + "\n" + query
}

func (s *statement) values() [][]byte {
	values, start := make([][]byte, len(s.ends)), 0
	for i, end := range s.ends {
		values[i], start = s.data[start:end:end], end
	}
	return values
}

// run executes the statement, ending in the given query, as a transaction. It
// returns the first column of the result, and gives up the statement.
func (db *DB) run(ctx context.Context, s *statement, query string) (result []string, err error) {
	defer statements.Put(s)
	err = db.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var b pgconn.Batch
		if err := db.queue(ctx, conn, &b, s, s.sql(query)); err != nil {
			return err
		}
		results, err := conn.PgConn().ExecBatch(ctx, &b).ReadAll()
		if err != nil {
			return err
		}
		for _, row := range results[1].Rows {
			result = append(result, string(row[0]))
		}
		return nil
	})
	return result, err
}

// column encodes one value of each row as an array element.
type column[T any] struct {
	name              string
	element, arrayOID uint32
	put               func(data []byte, row T) []byte
}

// table binds the rows, and returns a FROM item named r that yields them.
func table[T any](s *statement, rows []T, columns []column[T]) string {
	// In a select list the arrays are read in step. In FROM, each would be spooled first.
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = "unnest(" + array(s, rows, c) + ") AS " + c.name
	}
	return "(SELECT " + strings.Join(list, ", ") + ") r"
}

// array binds one column of the rows, and returns its placeholder.
func array[T any](s *statement, rows []T, c column[T]) string {
	const dimensions, hasNulls, lowerBound = 1, 1, 1
	for _, word := range [...]uint32{dimensions, hasNulls, c.element, uint32(len(rows)), lowerBound} {
		s.data = binary.BigEndian.AppendUint32(s.data, word)
	}
	for _, row := range rows {
		s.data = c.put(s.data, row)
	}
	return s.bind(c.arrayOID)
}

func putLength(data []byte, length int) []byte {
	return binary.BigEndian.AppendUint32(data, uint32(length))
}

func putNull(data []byte) []byte { return putLength(data, -1) }

func putInt(data []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(putLength(data, 8), uint64(n))
}

func textColumn[T any](name string, get func(T) string) column[T] {
	return column[T]{name, pgtype.TextOID, pgtype.TextArrayOID, func(data []byte, row T) []byte {
		value := get(row)
		return append(putLength(data, len(value)), value...)
	}}
}

// bytesColumn writes NULL for nil.
func bytesColumn[T any](name string, get func(T) []byte) column[T] {
	return column[T]{name, pgtype.ByteaOID, pgtype.ByteaArrayOID, func(data []byte, row T) []byte {
		value := get(row)
		if value == nil {
			return putNull(data)
		}
		return append(putLength(data, len(value)), value...)
	}}
}

func intColumn[T any, N ~int | ~int32 | ~int64](name string, get func(T) N) column[T] {
	return column[T]{name, pgtype.Int8OID, pgtype.Int8ArrayOID, func(data []byte, row T) []byte {
		return putInt(data, int64(get(row)))
	}}
}

func boolColumn[T any](name string, get func(T) bool) column[T] {
	return column[T]{name, pgtype.BoolOID, pgtype.BoolArrayOID, func(data []byte, row T) []byte {
		if get(row) {
			return append(putLength(data, 1), 1)
		}
		return append(putLength(data, 1), 0)
	}}
}

func uuidColumn[T any](name string, get func(T) uuid.UUID) column[T] {
	return column[T]{name, pgtype.UUIDOID, pgtype.UUIDArrayOID, func(data []byte, row T) []byte {
		value := get(row)
		return append(putLength(data, len(value)), value[:]...)
	}}
}

// Postgres counts from the year 2000. A producer can stamp a record with any
// number, so times are kept to the years that both sides can print and read.
var (
	postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	earliestTime  = time.Date(1000, 1, 1, 0, 0, 0, 0, time.UTC)
	latestTime    = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
)

// timeColumn writes NULL for the zero time.
func timeColumn[T any](name string, get func(T) time.Time) column[T] {
	return column[T]{name, pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, func(data []byte, row T) []byte {
		switch value := get(row); {
		case value.IsZero():
			return putNull(data)
		case value.Before(earliestTime):
			return putInt(data, earliestTime.UnixMicro()-postgresEpoch)
		case value.After(latestTime):
			return putInt(data, latestTime.UnixMicro()-postgresEpoch)
		default:
			return putInt(data, value.UnixMicro()-postgresEpoch)
		}
	}}
}

// columnNames splits a list of columns.
func columnNames(columns string) []string {
	return strings.Fields(strings.ReplaceAll(columns, ",", " "))
}

// qualify puts a table's name before each of a list of columns.
func qualify(table, columns string) string {
	return table + "." + strings.Join(columnNames(columns), ", "+table+".")
}
