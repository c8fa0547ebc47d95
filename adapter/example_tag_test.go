package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

func ExampleMessage_Tag() {
	type Order struct{ Number, Customer string }
	var router adapter.Router
	adapter.On(&router, "order.placed", func(_ context.Context, m *adapter.Message, order Order) error {
		m.Tag("order", order.Number)
		m.Tag("customer", order.Customer)
		return nil
	})

	result := adaptertest.New(adapter.Config{}, &router).Deliver(context.Background(), adaptertest.Message{
		Type: "order.placed", Payload: []byte(`{"number": "SO-4711", "customer": "C-17"}`),
	})
	fmt.Println(result.Tags)
	// Output: [order=SO-4711 customer=C-17]
}

func ExampleStep_KeepErrorBody() {
	erp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"ok": false, "error": "customer C-17 is blocked"}`)
	}))
	defer erp.Close()

	handler := func(ctx context.Context, m *adapter.Message) error {
		return m.Step(ctx, "book", erp.URL, func(ctx context.Context, s adapter.Step) error {
			s.KeepErrorBody()
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, erp.URL, nil)
			if err != nil {
				return err
			}
			response, err := s.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var answer struct{ OK bool }
			if json.NewDecoder(response.Body).Decode(&answer) != nil || !answer.OK {
				return adapter.Permanent(errors.New("the ERP refused the order"))
			}
			return nil
		})
	}

	result := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(handler)).Deliver(context.Background(), adaptertest.Message{})
	fmt.Println(result.Reason)
	fmt.Println(result.ErrorBodies["book"])
	// Output:
	// step book: the ERP refused the order
	// {"ok": false, "error": "customer C-17 is blocked"}
}
