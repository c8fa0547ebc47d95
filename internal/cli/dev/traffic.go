package dev

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/examples/notify"
	"github.com/waybill-go/waybill/examples/ordersync"
)

// traffic returns the sample records of a run, and the id of the order that the
// warehouse will refuse.
func (s *samples) traffic(run int) (records []*kgo.Record, refused string) {
	send := func(to integration, kind, eventType string, event any) (id string) {
		id = fmt.Sprintf("%s-%d%02d", kind, run, len(records)+1)
		payload, _ := json.Marshal(event) // plain structs always encode
		records = append(records, &kgo.Record{Topic: to.topic(), Key: []byte(id), Value: payload, Headers: []kgo.RecordHeader{
			{Key: contract.HeaderMessageID, Value: []byte(id)},
			{Key: contract.HeaderEventType, Value: []byte(eventType)},
			{Key: contract.HeaderContentType, Value: []byte("application/json")},
			{Key: contract.HeaderSourceSystem, Value: []byte("shop")},
		}})
		return id
	}
	order := func(quantity int, skus ...string) string {
		o := ordersync.Order{ID: fmt.Sprintf("%d%02d", run, len(records)+1), Customer: "C-7", PlacedAt: time.Now().UTC()}
		for i, sku := range skus {
			o.Lines = append(o.Lines, ordersync.Line{Number: i + 1, SKU: sku, Quantity: quantity})
		}
		return send(s.orders, "order", "order.placed", o)
	}
	order(2, "LAMP-BRASS", "SHELF-PINE")
	order(4, busySKU)
	refused = order(1, "LAMP-BRASS", soldOutSKU)
	order(0, "SHELF-PINE")

	user := notify.User{Name: "Customer 7", Email: "c7@example.com"}
	send(s.notices, "signup", "user.registered", user)
	send(s.notices, "shipped", "order.shipped", notify.OrderUpdate{User: user, Order: fmt.Sprintf("%d01", run)})
	send(s.notices, "overdue", "invoice.overdue", notify.Invoice{User: user, Number: "INV-88", Phone: "+1 202 555 0107"})
	send(s.notices, "review", "review.posted", user)
	return records, refused
}
