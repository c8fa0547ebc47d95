// Package mirror keeps a copy of a table from its Debezium change feed, deletes included.
package mirror

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/debezium"
)

// An update can leave out a long note. If the row has none to keep, NOT NULL fails the message.
const upsert = `
	INSERT INTO orders (id, status, total, due, placed_at, channel, note)
	VALUES ($1, $2, $3, $4, $5, $6, CASE WHEN $7 THEN (SELECT note FROM orders WHERE id = $1) ELSE $8 END)
	ON CONFLICT (id) DO UPDATE SET status = $2, total = $3, due = $4, placed_at = $5, channel = $6, note = excluded.note`

// A truncate has no key, so it could overtake the rows that came before it, or remove those that came after.
var errTruncated = adapter.Permanent(errors.New("the table was truncated: empty the copy, and take a new snapshot"))

type change = debezium.Change[Order]

// Router applies each batch of changes in one transaction, exactly once.
func Router(pool *pgxpool.Pool) *adapter.Router {
	router := &adapter.Router{TypeOf: debezium.Topic}
	adapter.OnBatch(router, "*.public.orders", func(ctx context.Context, b *adapter.Batch[change]) error {
		return b.Tx(ctx, "mirror", pool, apply)
	})
	return router
}

func apply(ctx context.Context, tx pgx.Tx, items []adapter.Item[change]) error {
	var statements pgx.Batch
	for _, item := range items {
		switch c := item.Event; c.Op {
		case debezium.Read, debezium.Create, debezium.Update:
			o := c.After
			statements.Queue(upsert, o.ID, o.Status, o.Total, o.Due, o.PlacedAt, o.Channel, o.Note.Unavailable, o.Note.Value)
		case debezium.Delete, debezium.Tombstone:
			statements.Queue(`DELETE FROM orders WHERE id = $1`, c.Key.ID)
		case debezium.Truncate:
			item.Fail(errTruncated)
		}
	}
	return tx.SendBatch(ctx, &statements).Close()
}
