package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

// A step that was delivered is not run again when a later one fails.
func ExampleMessage_Step() {
	handler := adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		for _, system := range []string{"erp", "crm"} {
			err := m.Step(ctx, system, "https://"+system+".example.com", func(_ context.Context, s adapter.Step) error {
				fmt.Println("calling with the key", s.IdempotencyKey)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})

	h := adaptertest.New(adapter.Config{}, handler)
	h.FailStep("crm", errors.New("connection refused"))
	fmt.Printf("%q\n", h.Deliver(context.Background(), adaptertest.Message{ID: "order-1"}).Trail())
	// Output:
	// calling with the key order-1:erp
	// calling with the key order-1:crm
	// ["erp DELIVERED" "crm FAILED" "erp SKIPPED" "crm DELIVERED"]
}

// A skipped step gives the value that it recorded. A redo gives a new one.
func ExampleStepResult() {
	lastInvoice := 700
	handler := adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		invoice, err := adapter.StepResult(ctx, m, "invoice", "billing", func(context.Context, adapter.Step) (int, error) {
			lastInvoice++
			return lastInvoice, nil
		})
		fmt.Println("attempt", m.Attempt, "has invoice", invoice)
		return err
	})

	h, ctx := adaptertest.New(adapter.Config{}, handler), context.Background()
	h.Deliver(ctx, adaptertest.Message{ID: "order-1"})
	h.Resend(ctx, "order-1")
	h.Resend(ctx, "order-1", "invoice")
	// Output:
	// attempt 1 has invoice 701
	// attempt 2 has invoice 701
	// attempt 3 has invoice 702
}

// The HTTP step sends an idempotency key, and waits as long as the target asks.
func ExampleMessage_Post() {
	busy := true
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.Header.Get("Idempotency-Key"))
		if busy {
			busy = false
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer target.Close()
	handler := adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		return m.Post(ctx, "erp", target.URL, nil, m.Payload)
	})

	result := adaptertest.New(adapter.Config{}, handler).Deliver(context.Background(), adaptertest.Message{ID: "order-1"})
	fmt.Println(result.Outcome, result.Waits)
	// Output:
	// POST order-1:erp
	// POST order-1:erp
	// completed [2m0s]
}

func ExampleOn() {
	type Order struct {
		Quantity int `json:"quantity"`
	}
	var router adapter.Router
	adapter.On(&router, "order.placed", func(_ context.Context, _ *adapter.Message, order Order) error {
		fmt.Println("placed:", order.Quantity)
		return nil
	})
	adapter.On(&router, "order.*", func(_ context.Context, m *adapter.Message, _ Order) error {
		fmt.Println("some other change:", m.Type)
		return nil
	})

	h := adaptertest.New(adapter.Config{}, &router)
	for _, m := range []adaptertest.Message{
		{Type: "order.placed", Payload: []byte(`{"quantity": 3}`)},
		{Type: "order.shipped", Payload: []byte(`{}`)},
		{Type: "order.placed", Payload: []byte(`{"quantity": "three"}`)},
		{Type: "invoice.paid"},
	} {
		if result := h.Deliver(context.Background(), m); result.Err != nil {
			fmt.Printf("%s: %s\n", result.Outcome, result.Reason)
		}
	}
	// Output:
	// placed: 3
	// some other change: order.shipped
	// dead_lettered: the payload cannot be read as adapter_test.Order: the field "quantity" has a JSON string that does not fit int
	// unsupported: no handler for the event type "invoice.paid"
}

func ExampleWithMiddleware() {
	announce := func(name string) adapter.Middleware {
		return func(next adapter.Handler) adapter.Handler {
			return adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
				fmt.Println("enter", name)
				defer fmt.Println("leave", name)
				return next.Handle(ctx, m)
			})
		}
	}
	handler := adapter.HandlerFunc(func(context.Context, *adapter.Message) error {
		fmt.Println("handle")
		return nil
	})

	h := adaptertest.New(adapter.Config{}, handler, adapter.WithMiddleware(announce("outer"), announce("inner")))
	h.Deliver(context.Background(), adaptertest.Message{})
	// Output:
	// enter outer
	// enter inner
	// handle
	// leave inner
	// leave outer
}

func ExampleWithObserver() {
	observe := func(e adapter.Event) { fmt.Printf("%s %s %d %q\n", e.MessageID, e.Kind, e.Tries, e.Reason) }

	h := adaptertest.New(adapter.Config{MaxTries: 2}, returning(errors.New("no answer")), adapter.WithObserver(observe))
	h.Deliver(context.Background(), adaptertest.Message{ID: "order-1"})
	// Output:
	// order-1 received 0 ""
	// order-1 failed 1 "no answer"
	// order-1 failed 2 "no answer"
	// order-1 dead-lettered 2 "no answer"
}
