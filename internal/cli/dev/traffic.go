package dev

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/examples/notify"
	"github.com/waybill-go/waybill/examples/ordersync"
	"github.com/waybill-go/waybill/examples/payments"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/registry"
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

// avroTraffic registers the payments' schemas. It returns the payments of a run, and the id of
// the one with a mistyped currency.
func (s *samples) avroTraffic(ctx context.Context, stack *servers) (records []*kgo.Record, mistyped string, err error) {
	schemas, err := registry.New(registry.Settings{URL: stack.registry.url})
	if err != nil {
		return nil, "", err
	}
	topic := s.payments.topic()
	for _, subject := range []struct{ name, schema string }{{topic + "-key", payments.KeySchema}, {topic + "-value", payments.Schema}} {
		if _, err := schemas.Register(ctx, subject.name, registry.Schema{Type: registry.Avro, Text: subject.schema}); err != nil {
			return nil, "", err
		}
	}
	for i, p := range []struct{ invoice, currency string }{{"INV-85", "EUR"}, {"INV-86", "EURO"}, {"", "USD"}} {
		number := 1000*stack.data.Runs + i + 1
		key, err := schemas.Encode(ctx, format.Data{Topic: topic, IsKey: true}, json.RawMessage(fmt.Sprintf(`{"id": %d}`, number)))
		if err != nil {
			return nil, "", err
		}
		value, err := schemas.Encode(ctx, format.Data{Topic: topic}, json.RawMessage(fmt.Sprintf(
			`{"id": %d, "invoice": %q, "cents": 12950, "currency": %q, "method": "CARD", "paid_at": %q}`,
			number, p.invoice, p.currency, time.Now().UTC().Format(time.RFC3339))))
		if err != nil {
			return nil, "", err
		}
		id := fmt.Sprint("payment-", number)
		if p.currency == "EURO" {
			mistyped = id
		}
		records = append(records, &kgo.Record{Topic: topic, Key: key.Bytes, Value: value.Bytes, Headers: []kgo.RecordHeader{
			{Key: contract.HeaderMessageID, Value: []byte(id)},
			{Key: contract.HeaderContentType, Value: []byte(value.ContentType)},
			{Key: contract.HeaderSourceSystem, Value: []byte("shop")},
		}})
	}
	return records, mistyped, nil
}
