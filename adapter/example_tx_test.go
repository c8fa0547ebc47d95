package adapter_test

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/adapter"
)

type Payment struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

func ExampleTx() {
	pool, err := pgxpool.New(context.Background(), os.Getenv("ACCOUNTS_DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	var router adapter.Router
	adapter.On(&router, "payment.received", func(ctx context.Context, m *adapter.Message, p Payment) error {
		return adapter.Tx(ctx, m, "credit", pool, func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `UPDATE account SET cents = cents + $2 WHERE id = $1`, p.Account, p.Cents)
			return err
		})
	})
	adapter.Main(&router)
}

func ExampleTxResult() {
	var pool *pgxpool.Pool
	var router adapter.Router
	adapter.On(&router, "payment.received", func(ctx context.Context, m *adapter.Message, p Payment) error {
		invoice, err := adapter.TxResult(ctx, m, "invoice", pool, func(ctx context.Context, tx pgx.Tx) (id int64, err error) {
			err = tx.QueryRow(ctx, `INSERT INTO invoice (account) VALUES ($1) RETURNING id`, p.Account).Scan(&id)
			return id, err
		})
		if err != nil {
			return err
		}
		m.Logger().Info("invoiced", "invoice", invoice)
		return nil
	})
}

func ExampleBatch_Tx() {
	var pool *pgxpool.Pool
	var router adapter.Router
	adapter.OnBatch(&router, "payment.received", func(ctx context.Context, b *adapter.Batch[Payment]) error {
		return b.Tx(ctx, "credit", pool, func(ctx context.Context, tx pgx.Tx, items []adapter.Item[Payment]) error {
			var writes pgx.Batch
			for _, item := range items {
				writes.Queue(`UPDATE account SET cents = cents + $2 WHERE id = $1`, item.Event.Account, item.Event.Cents)
			}
			return tx.SendBatch(ctx, &writes).Close()
		})
	})
}
