package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/fields"
)

func typeOf(*contract.Record) string { return "order.placed" }

func recordWith(value string) *contract.Record {
	return &contract.Record{
		Position: contract.Position{Topic: "shop"}, Key: []byte("a:b"), Value: []byte(value),
		Headers: contract.Headers{}.With("region", "eu"),
	}
}

const order = `{"id":12345678901234567890,"customer":{"country":"N\u004f","vip":true},"lines":[{"sku":"x"}],"note":null,"a*":1}`

func TestAFilterKeepsWhatMeetsEveryCondition(t *testing.T) {
	for text, want := range map[string]bool{
		"type=order.*":                              true,
		"type=invoice.*":                            false,
		" Type = invoice.* , order.placed ;\r\n":    true,
		"type=order.*; header.region=us":            false,
		"type=order.*\r\nheader.region != us, test": true,
		"header.missing=*":                          false,
		"header.missing!=x":                         true,
		"topic=shop; key=a:*":                       true,
		"payload.customer.country=NO":               true,
		"payload.customer.vip=false":                false,
		"payload.id=12345678901234567890":           true,
		"payload.id=12345678901234567891":           false,
		"payload.lines.0.sku=x":                     true,
		"payload.note=*":                            false,
		"payload.i*=*":                              false,
		"payload.a*=1":                              true,
	} {
		filter, err := fields.ParseFilter(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, filter.Keeps(recordWith(order), typeOf), text)
		assert.Equal(t, want, filter.Keeps(recordWith("\uFEFF"+order), typeOf), text)
	}
}

func TestAPayloadThatCannotBeReadIsKept(t *testing.T) {
	filter, err := fields.ParseFilter("payload.country=NO")
	require.NoError(t, err)
	for _, value := range []string{"", "\x00\x00\x00\x00\x07avro", `{"cut`, "\x00{\"country\":\"SE\" and more"} {
		assert.True(t, filter.Keeps(recordWith(value), typeOf), "%q", value)
	}
}

func TestAFilterThatWouldDropEverythingByMistakeIsRefused(t *testing.T) {
	for _, text := range []string{
		"order.*", "type==order", `type="order"`, "type=a && key=b", "type=a, header.x=b", "type=", "kind=a", "header=a",
		"payload.total>=5", "payload..a=1", "key.id=1",
	} {
		_, err := fields.ParseFilter(text)
		assert.Error(t, err, text)
	}
}

func TestAnIDNeedsAllItsFields(t *testing.T) {
	for text, want := range map[string]string{
		"payload.id":             "12345678901234567890",
		"key":                    "a:b",
		" topic, key, type,":     "shop:a%3Ab:order.placed",
		"topic, payload.missing": "",
	} {
		id, err := fields.ParseID(text)
		require.NoError(t, err)
		assert.Equal(t, want, id.Of(recordWith(order), typeOf), text)
	}
}
