// Command ordersync runs the order sync. Besides Waybill's variables it reads
// ERP_URL, WAREHOUSE_URL and ORDERS_DATABASE_URL. That database needs the table
// in schema.sql.
package main

import (
	"context"
	"log"

	"github.com/caarlos0/env/v11"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/examples/ordersync"
)

type settings struct {
	ERPURL       string `env:"ERP_URL,notEmpty"`
	WarehouseURL string `env:"WAREHOUSE_URL,notEmpty"`
	DatabaseURL  string `env:"ORDERS_DATABASE_URL,notEmpty"`
}

func main() {
	s, err := env.ParseAs[settings]()
	if err != nil {
		log.Fatal(err)
	}
	pool, err := pgxpool.New(context.Background(), s.DatabaseURL)
	if err != nil {
		log.Fatal("ORDERS_DATABASE_URL is not a Postgres connection string") // err could quote the password
	}
	defer pool.Close()
	sync := ordersync.Sync{ERPURL: s.ERPURL, WarehouseURL: s.WarehouseURL, Orders: ordersync.Database{Pool: pool}}
	adapter.Main(sync.Router())
}
