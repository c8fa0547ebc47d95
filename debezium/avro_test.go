package debezium_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/debezium"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

// The last three columns are as time.precision.mode=connect writes them.
const rowSchema = `{"type": "record", "name": "Value", "namespace": "shop.public.orders", "fields": [
	{"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0,
		"connect.name": "org.apache.kafka.connect.data.Decimal"}},
	{"name": "due", "type": [{"type": "int", "connect.name": "io.debezium.time.Date"}, "null"]},
	{"name": "rate", "type": {"type": "record", "name": "VariableScaleDecimal", "namespace": "io.debezium.data",
		"fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}],
		"connect.name": "io.debezium.data.VariableScaleDecimal"}},
	{"name": "rates", "type": {"type": "array", "items": ["null", "io.debezium.data.VariableScaleDecimal"]}},
	{"name": "day", "type": {"type": "int", "logicalType": "date", "connect.name": "org.apache.kafka.connect.data.Date"}},
	{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis", "connect.name": "org.apache.kafka.connect.data.Timestamp"}},
	{"name": "opens", "type": {"type": "int", "logicalType": "time-millis", "connect.name": "org.apache.kafka.connect.data.Time"}}]}`

const envelopeSchema = `{"type": "record", "name": "Envelope", "namespace": "shop.public.orders", "fields": [
	{"name": "before", "type": ["null", "Value"]},
	{"name": "after", "type": ["null", "Value"]},
	{"name": "source", "type": {"type": "record", "name": "Source", "fields": [{"name": "connector", "type": "string"}]}},
	{"name": "op", "type": "string"}]}`

type avroRow struct {
	Total        string `debezium:"scale=2"`
	Due, Day, At time.Time
	Rate         string
	Rates        []float64
	Opens        time.Duration
}

func TestAvroWhoseRowIsAReference(t *testing.T) {
	fake := registrytest.Start(t)
	fake.Register(t, "row", registry.Schema{Type: registry.Avro, Text: rowSchema})
	id := fake.Register(t, "orders-value", registry.Schema{
		Type: registry.Avro, Text: envelopeSchema, References: []registry.Reference{{Name: "shop.public.orders.Value", Subject: "row", Version: 1}},
	})
	value := fake.Encode(t, id, event("postgresql", "c", "null", `{"total": "1234", "due": 1, "rate": {"scale": 1, "value": "Bw=="},
		"rates": [{"scale": 2, "value": "Bw=="}], "day": "1970-01-02", "at": "1970-01-02T00:00:00.001Z", "opens": "08:00:00.250"}`))
	record := format.Record{Value: format.Data{Bytes: value}, KeyFormat: format.JSON, ValueFormat: fake.Client(t)}

	var c debezium.Change[avroRow]
	require.NoError(t, c.DecodeRecord(t.Context(), record))
	day := time.Date(1970, 1, 2, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, &avroRow{
		Total: "1234", Due: day, Day: day, At: day.Add(time.Millisecond), Rate: "0.7", Rates: []float64{0.07}, Opens: 8*time.Hour + 250*time.Millisecond,
	}, c.After)

	fake.SetDown(true)
	record.ValueFormat = fake.Client(t)
	assert.True(t, format.IsUnavailable(c.DecodeRecord(t.Context(), record)), "an outage is no fault of the message")
}
