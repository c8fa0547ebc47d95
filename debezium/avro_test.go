package debezium_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/debezium"
	"github.com/waybill-go/waybill/format"
)

// registered is a format whose data is already in the JSON form of Avro, with one schema.
type registered struct {
	format.SelfDescribing
	schema string
	err    error
}

func (r registered) Schema(context.Context, format.Data) (string, error) { return r.schema, r.err }

const envelopeSchema = `{"type": "record", "name": "Envelope", "namespace": "shop.public.orders", "fields": [
	{"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": [
		{"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0,
			"connect.name": "org.apache.kafka.connect.data.Decimal"}},
		{"name": "due", "type": [{"type": "int", "connect.name": "io.debezium.time.Date"}, "null"]},
		{"name": "rate", "type": {"type": "record", "name": "VariableScaleDecimal", "namespace": "io.debezium.data",
			"fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}],
			"connect.name": "io.debezium.data.VariableScaleDecimal"}},
		{"name": "rates", "type": {"type": "array", "items": ["null", "io.debezium.data.VariableScaleDecimal"]}}]}]},
	{"name": "after", "type": ["null", "Value"]}]}`

type avroRow struct {
	Total string `debezium:"scale=2"`
	Due   time.Time
	Rate  string
	Rates []float64
}

func decodeAvro(t *testing.T, schema string, schemaErr error) (*avroRow, error) {
	var c debezium.Change[avroRow]
	value := event("postgresql", "c", "null",
		`{"total": "1234", "due": 1, "rate": {"scale": 1, "value": "Bw=="}, "rates": [{"scale": 2, "value": "Bw=="}]}`)
	err := c.DecodeRecord(t.Context(), format.Record{
		Value: format.Data{Bytes: []byte(value)}, KeyFormat: format.JSON, ValueFormat: registered{format.JSON, schema, schemaErr},
	})
	return c.After, err
}

func TestAvroSchemaSaysHowToConvert(t *testing.T) {
	row, err := decodeAvro(t, envelopeSchema, nil)
	require.NoError(t, err)
	assert.Equal(t, &avroRow{"1234", time.Date(1970, 1, 2, 0, 0, 0, 0, time.UTC), "0.7", []float64{0.07}}, row)
}

func TestAvroSchemaThatLacksATypeIsRefused(t *testing.T) {
	_, err := decodeAvro(t, strings.Replace(envelopeSchema, `"null", "Value"`, `"null", "Other"`, 1), nil)
	assert.ErrorContains(t, err, `uses the type "Other" without defining it`)
}

func TestRegistryOutageStaysOne(t *testing.T) {
	_, err := decodeAvro(t, "", format.Unavailable(errors.New("down")))
	assert.True(t, format.IsUnavailable(err))
}
