package journal

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// Change is an operator's transaction on one integration: it locks messages,
// reads them, and writes what the caller decides, with its audit.
type Change struct {
	ctx         context.Context
	tx          pgx.Tx
	Integration string
	Features    model.Features
}

// Change runs work as one transaction. After a deadlock it runs work again, so
// work must start from nothing each time. It must not wait for anything but the
// store.
func (db *DB) Change(ctx context.Context, integration string, work func(*Change) error) error {
	const deadlock, tries = "40P01", 3
	for try := 1; ; try++ {
		err := db.Transaction(ctx, func(ctx context.Context, tx pgx.Tx) error {
			return work(&Change{ctx: ctx, tx: tx, Integration: integration, Features: db.Features()})
		})
		if ServerError(err).Code != deadlock || try == tries {
			return err
		}
	}
}

// Batch sends statements that find all their rows by an index.
func (c *Change) Batch(queue func(*pgx.Batch)) error {
	var b pgx.Batch
	b.Queue(`SET LOCAL enable_seqscan = off`)
	queue(&b)
	return c.tx.SendBatch(c.ctx, &b).Close()
}

// Run executes the statement, ending in the given write, and releases it.
func (c *Change) Run(s *sqlbuild.Statement, write string) error {
	defer s.Release()
	_, err := c.tx.Conn().PgConn().
		ExecParams(c.ctx, s.SQL(write), s.Values(), s.OIDs, []int16{pgx.BinaryFormatCode}, nil).Close()
	return err
}

// Exec executes one statement.
func (c *Change) Exec(sql string, args ...any) (pgconn.CommandTag, error) {
	return c.tx.Exec(c.ctx, sql, args...)
}

// QueryRow executes a query for one row.
func (c *Change) QueryRow(sql string, args ...any) pgx.Row {
	return c.tx.QueryRow(c.ctx, sql, args...)
}
