package debezium_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/debezium"
)

type Order struct {
	ID       int64
	Total    json.Number `debezium:"scale=2"`
	PlacedAt time.Time   `debezium:"micros"`
}

func orders() *adapter.Router {
	router := &adapter.Router{TypeOf: debezium.Topic}
	adapter.On(router, "*.public.orders", func(_ context.Context, _ *adapter.Message, c debezium.Change[Order]) error {
		switch c.Op {
		case debezium.Read, debezium.Create, debezium.Update:
			fmt.Println("save", c.After.ID, c.After.Total, c.After.PlacedAt)
		case debezium.Delete, debezium.Tombstone:
			fmt.Println("remove", c.Key.ID)
		}
		return nil
	})
	return router
}

func Example() {
	h := adaptertest.New(adapter.Config{}, orders())
	h.Deliver(context.Background(), adaptertest.Message{Topic: "shop.public.orders", Key: `{"id": 7}`, Payload: []byte(`{
		"op": "c", "source": {"table": "orders"}, "after": {"id": 7, "total": "BNI=", "placed_at": 1772357400000000}}`)})
	h.Deliver(context.Background(), adaptertest.Message{Topic: "shop.public.orders", Key: `{"id": 7}`})
	// Output:
	// save 7 12.34 2026-03-01 09:30:00 +0000 UTC
	// remove 7
}
