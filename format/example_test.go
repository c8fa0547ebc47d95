package format_test

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/format"
)

type Order struct {
	Number string `json:"number" xml:"number"`
}

func Example() {
	var router adapter.Router
	orders := adapter.On(&router, "order.*", func(_ context.Context, m *adapter.Message, order Order) error {
		fmt.Println("save", order.Number, "of", string(m.Key))
		return nil
	})
	orders.Format = format.Func(func(_ context.Context, data format.Data, target any) error {
		if xml.Unmarshal(data.Bytes, target) != nil {
			return errors.New("it is not an order in XML") // the decoder's own error can quote a value
		}
		return nil
	})
	router.Tombstone = func(ctx context.Context, m *adapter.Message) error {
		var customer string
		if err := m.DecodeKey(ctx, &customer); err != nil {
			return err
		}
		fmt.Println("delete", customer)
		return nil
	}

	h := adaptertest.New(adapter.Config{}, &router) // in production: adapter.Main(&router)
	h.Deliver(context.Background(), adaptertest.Message{Type: "order.placed", Key: "c-7", Payload: []byte("<order><number>A-1</number></order>")})
	h.Deliver(context.Background(), adaptertest.Message{Key: "c-7"})
	// Output:
	// save A-1 of c-7
	// delete c-7
}
