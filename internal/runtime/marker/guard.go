package marker

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// A handler that committed on its own would leave a marker beside half of its writes. The
// guard is a cursor that prevents this: a commit has to run its query, which fails. Only we
// close it first. If it is gone by then, the handler has ended the transaction.
const (
	guardSetting    = "waybill.only_waybill_may_commit_this_transaction"
	guardSQL        = `DECLARE waybill_guard CURSOR WITH HOLD FOR SELECT current_setting('` + guardSetting + `')`
	releaseGuardSQL = `CLOSE waybill_guard`
)

// The states of a connection.
const outsideTransaction, inFailedTransaction = 'I', 'E'

var (
	errEnded error = &delivery.Signal{Kind: delivery.DeadLettered, Err: errors.New(
		"the step's function tried to end its transaction, which was rolled back: return nil to commit, or an error to roll back")}
	errIgnored = errors.New("the step's function ignored a statement that failed, so its transaction was rolled back: " +
		"return that error, or run the statement in a savepoint with tx.Begin")
)

// lentTx is the transaction as a handler gets it.
type lentTx struct {
	pgx.Tx
	ended atomic.Bool
}

func (tx *lentTx) Commit(context.Context) error   { return tx.refuse() }
func (tx *lentTx) Rollback(context.Context) error { return tx.refuse() }

func (tx *lentTx) refuse() error {
	tx.ended.Store(true)
	return errEnded
}

// lend runs write, and returns nil only if the transaction is fit to commit.
func lend(ctx context.Context, tx pgx.Tx, calls []*delivery.Call, write Write) error {
	lent := &lentTx{Tx: tx}
	err := write(ctx, lent, calls)
	conn := tx.Conn().PgConn()
	switch {
	case lent.ended.Load(), strings.Contains(serverError(err).Message, guardSetting):
		return errEnded
	case err != nil:
		return err
	case conn.IsBusy():
		return errors.New("the step's function left rows or a batch open: close them before it returns")
	case conn.TxStatus() == inFailedTransaction:
		return errIgnored
	case conn.TxStatus() == outsideTransaction:
		return errEnded
	}
	return nil
}
