package adapter_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

func TestATypeThatDescribesAWholeCloudEventGetsIt(t *testing.T) {
	type thing struct{ ID string }
	type wrapper struct {
		ID   string
		Data thing
	}
	type versioned struct {
		Version string `json:"specversion"`
		ID      string
	}
	const plain, wrapped = `{"id":"inner"}`, `{"id":"inner","data":{"id":"innermost"}}`

	assert.Equal(t, thing{"inner"}, structuredAs[thing](t, plain, nil))
	assert.Equal(t, wrapper{"outer", thing{"inner"}}, structuredAs[wrapper](t, plain, nil))
	assert.Equal(t, &wrapper{"outer", thing{"inner"}}, structuredAs[*wrapper](t, plain, nil))
	assert.Equal(t, wrapper{"inner", thing{"innermost"}}, structuredAs[wrapper](t, wrapped, nil))
	assert.Equal(t, versioned{"1.0", "outer"}, structuredAs[versioned](t, wrapped, nil))
	assert.Equal(t, thing{"outer"}, structuredAs[thing](t, plain, json.Unmarshal), "Unmarshal gets the payload")
}

func structuredAs[T any](t *testing.T, data string, unmarshal func([]byte, any) error) (got T) {
	var router adapter.Router
	route := adapter.On(&router, "*", func(_ context.Context, _ *adapter.Message, event T) error {
		got = event
		return nil
	})
	route.Unmarshal = unmarshal
	adaptertest.New(adapter.Config{}, &router).Deliver(t.Context(), adaptertest.Message{
		Headers: contract.Headers{{Key: "content-type", Value: []byte("application/cloudevents+json")}},
		Payload: []byte(`{"specversion":"1.0","id":"outer","source":"shop","type":"made","data":` + data + `}`),
	})
	return got
}
