package ordersync

import (
	"context"
	_ "embed" // for Schema

	"github.com/jackc/pgx/v5/pgxpool"
)

// Schema creates the table of a [Database].
//
//go:embed schema.sql
var Schema string

// Database is a [Store] in Postgres. It is a database of the team's own, under
// its own login: the journal's login cannot read orders, nor this one the journal.
type Database struct{ Pool *pgxpool.Pool }

// Save writes the order, or writes it again.
func (db Database) Save(ctx context.Context, order Order, erpNumber string) error {
	_, err := db.Pool.Exec(ctx, `
		INSERT INTO orders (id, erp_number, customer, placed_at, lines) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET erp_number = $2, customer = $3, placed_at = $4, lines = $5`,
		order.ID, erpNumber, order.Customer, order.PlacedAt, order.Lines)
	return err
}
