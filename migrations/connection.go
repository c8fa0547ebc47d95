package migrations

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// A database or a role may have timeouts that suit an application. A migration that takes
// longer would fail in the same place on every run, so it runs without them, and its
// context alone bounds it.
const (
	// timeouts selects those that the server has. transaction_timeout came with PostgreSQL 17.
	timeouts = ` FROM unnest('{statement_timeout,lock_timeout,transaction_timeout,idle_in_transaction_session_timeout}'::text[]) name
		WHERE current_setting(name, true) IS NOT NULL`

	liftForTransaction = `SELECT set_config(name, '0', true)` + timeouts
	liftForSession     = `SELECT set_config(name, '0', false)` + timeouts
	restoreForSession  = `SELECT set_config(name, NULL, false)` + timeouts
)

// open returns a pool whose transactions and writes have no timeout. It leaves no
// setting behind in a session, so it works through a transaction pooler.
func open(config *pgx.ConnConfig) *sql.DB {
	config = config.Copy()
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	// pgx needs these two for the simple protocol. PgBouncer passes them on.
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["standard_conforming_strings"] = "on"
	return sql.OpenDB(connector{stdlib.GetConnector(*config)})
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return connection{opened.(*stdlib.Conn)}, nil
}

// connection lifts the timeouts at the driver's level, since goose begins its own transactions.
type connection struct{ *stdlib.Conn }

// BeginTx starts a transaction at READ COMMITTED, whatever the database's default is.
func (c connection) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	options.Isolation = driver.IsolationLevel(sql.LevelReadCommitted)
	tx, err := c.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	if _, err := c.Conn.ExecContext(ctx, liftForTransaction, nil); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}

// ExecContext takes only one statement at a time outside a transaction.
//
// CREATE INDEX CONCURRENTLY cannot run in one, so there the timeouts must be lifted for
// the session. The three commands are sent at once: a pooler then keeps them in one
// session, and the last one runs even if the statement fails.
func (c connection) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	const outsideTransaction = 'I'
	session := c.Conn.Conn().PgConn()
	if session.TxStatus() != outsideTransaction || len(args) > 0 {
		return c.Conn.ExecContext(ctx, statement, args)
	}
	pipeline := session.StartPipeline(ctx)
	for _, command := range []string{liftForSession, statement, restoreForSession} {
		pipeline.SendQueryParams(command, nil, nil, nil, nil)
		pipeline.SendPipelineSync()
	}
	err := pipeline.Flush()
	return driver.ResultNoRows, errors.Join(err, pipeline.Close())
}
