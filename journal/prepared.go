package journal

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
)

// Run executes the statement, ending in the given query, as a transaction. It
// returns the first column of the result, and releases the statement.
func (db *DB) Run(ctx context.Context, s *sqlbuild.Statement, query string) ([]string, error) {
	defer s.Release()
	return db.run(ctx, s, s.SQL(query), nil)
}

// run takes a lock timeout in milliseconds, or nil for the usual one.
func (db *DB) run(ctx context.Context, s *sqlbuild.Statement, sql string, lockTimeout []byte) (result []string, err error) {
	err = db.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var b pgconn.Batch
		if err := db.queue(ctx, conn, &b, s, sql, lockTimeout); err != nil {
			return err
		}
		results, err := conn.PgConn().ExecBatch(ctx, &b).ReadAll()
		if err != nil {
			return err
		}
		for _, row := range results[len(results)-1].Rows {
			result = append(result, string(row[0]))
		}
		return nil
	})
	return result, err
}

// Parsing and planning cost as much as writing a dozen rows, so a connection
// keeps the statements that every message passes through. Behind a pooler the
// next transaction may run in another session, and nothing is prepared.

const preparedKey = "waybill.prepared"

// preparedNames maps a statement's text to its name in the session.
type preparedNames map[string]string

// isDirect reports whether a connection has a server process to itself. A pooler
// announces a made-up process id, which is not the server's.
func isDirect(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid uint32
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pid)
	return pid == conn.PgConn().PID(), err
}

// allowPreparing lets a direct connection prepare statements.
func allowPreparing(conn *pgx.Conn) { conn.PgConn().CustomData()[preparedKey] = preparedNames{} }

// queue adds the preamble and the statement to a batch.
func (db *DB) queue(ctx context.Context, conn *pgx.Conn, b *pgconn.Batch, s *sqlbuild.Statement, sql string, lockTimeout []byte) error {
	f := db.session.Load()
	binary := []int16{pgx.BinaryFormatCode}
	names, direct := conn.PgConn().CustomData()[preparedKey].(preparedNames)
	b.ExecParams(readCommitted, nil, nil, nil, nil)
	if !direct || !s.KeepPlan {
		b.ExecParams(f.runPreamble, [][]byte{lockTimeout}, nil, nil, nil)
		b.ExecParams(sql, s.Values(), s.OIDs, binary, nil)
		return nil
	}
	if names[sql] == "" {
		// Table names are resolved under the preamble's search path.
		err := pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: beginQuery(f.preamble)}, func(pgx.Tx) error {
			if err := names.prepare(ctx, conn, f.keptPlanPreamble, nil); err != nil {
				return err
			}
			return names.prepare(ctx, conn, sql, s.OIDs)
		})
		if err != nil {
			_ = conn.Close(ctx) // we no longer know what the session has
			return err
		}
	}
	b.ExecPrepared(names[f.keptPlanPreamble], [][]byte{lockTimeout}, nil, nil)
	b.ExecPrepared(names[sql], s.Values(), binary, nil)
	return nil
}

func (names preparedNames) prepare(ctx context.Context, conn *pgx.Conn, sql string, oids []uint32) (err error) {
	if names[sql] == "" {
		names[sql] = "waybill_" + strconv.Itoa(len(names))
		_, err = conn.PgConn().Prepare(ctx, names[sql], sql, oids)
	}
	return err
}
