package adapter_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// routerOf has routes that discard a message with their pattern as the reason.
func routerOf(patterns ...string) *adapter.Router {
	var router adapter.Router
	for _, pattern := range patterns {
		router.Add(pattern, returning(adapter.Discard(pattern)))
	}
	return &router
}

func TestMostSpecificRouteWins(t *testing.T) {
	h := adaptertest.New(adapter.Config{}, routerOf("*", "order.*", "order.*.v2", "order.placed", "*.deleted", "ab*ba"))
	for eventType, pattern := range map[string]string{
		"order.placed": "order.placed", " order.placed\r\n": "order.placed", "order.placed.v1": "order.*",
		"order.placed.v2": "order.*.v2", "order.deleted": "*.deleted", "order.v2": "order.*",
		"Order.Placed": "*", "": "*", "abba": "ab*ba", "aba": "*",
	} {
		assert.Equal(t, pattern, h.Deliver(t.Context(), adaptertest.Message{Type: eventType}).Reason, eventType)
	}
}

func TestWhereTheTypeComesFrom(t *testing.T) {
	cloudEvent := contract.Headers{}.With("ce_type", "cloud")
	router := routerOf("ours", "cloud", "keyed")
	h := adaptertest.New(adapter.Config{}, router)
	assert.Equal(t, "cloud", h.Deliver(t.Context(), adaptertest.Message{Headers: cloudEvent}).Reason)
	assert.Equal(t, "ours", h.Deliver(t.Context(), adaptertest.Message{Type: "ours", Headers: cloudEvent}).Reason)
	untyped := h.Deliver(t.Context(), adaptertest.Message{Payload: []byte("{}")})
	assert.Equal(t, adaptertest.Unsupported, untyped.Outcome)
	assert.Equal(t, "the message has no event type", untyped.Reason)

	router.TypeOf = func(r *contract.Record) string { return string(r.Key[:5]) }
	assert.Equal(t, "keyed", h.Deliver(t.Context(), adaptertest.Message{Type: "ours", Key: "keyed-1"}).Reason)
	assert.Equal(t, "the Router's TypeOf panicked", h.Deliver(t.Context(), adaptertest.Message{}).Reason)
}

func TestBlankOrRepeatedRoutePanics(t *testing.T) {
	for _, patterns := range [][]string{{" "}, {"a", "a"}, {"a.*", " a.* "}} {
		assert.Panics(t, func() { routerOf(patterns...) }, patterns)
	}
}

func TestRouteHasItsOwnTimeout(t *testing.T) {
	var router adapter.Router
	router.Add("slow", adapter.HandlerFunc(func(ctx context.Context, _ *adapter.Message) error {
		<-ctx.Done()
		return ctx.Err()
	})).Timeout = time.Millisecond
	result := adaptertest.New(adapter.Config{}, &router).Deliver(t.Context(), adaptertest.Message{Type: "slow"})
	assert.Equal(t, 3, result.Tries)
	assert.Contains(t, result.Reason, "timed out after 1ms")
}

func TestWrappedRouterDoesNotDropItsLimitsInSilence(t *testing.T) {
	var router adapter.Router
	router.Add("*", returning(nil)).Concurrency = 1
	result := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(router.Handle)).Deliver(t.Context(), adaptertest.Message{})
	assert.Contains(t, result.Reason, "use WithMiddleware")
}

// BenchmarkRouting times one try in memory. What the typed route takes beyond
// "unmarshal" is the cost of routing.
func BenchmarkRouting(b *testing.B) {
	payload := []byte(`{"name": "Depot 4", "sent": "2026-03-01T09:30:00Z", "weight": 12,
		"boxes": [{"count": 2, "due": "2026-03-04T00:00:00Z"}, {"count": 1}, {"count": 40}]}`)
	typed := routerOf("order.*", "invoice.*", "user.registered")
	adapter.On(typed, "shipment.sent", func(context.Context, *adapter.Message, shipment) error { return nil })
	unmarshal := adapter.HandlerFunc(func(_ context.Context, m *adapter.Message) error {
		var event shipment
		return json.Unmarshal(m.Payload, &event)
	})
	record := contract.Record{
		Value:   payload,
		Headers: contract.Headers{}.With(contract.HeaderMessageID, "s-1").With(contract.HeaderEventType, "shipment.sent"),
	}
	for _, c := range []struct {
		name    string
		handler adapter.Handler
	}{{"no-op", returning(nil)}, {"unmarshal", unmarshal}, {"typed", typed}} {
		b.Run(c.name, func(b *testing.B) {
			a, err := adapter.New(minimalConfig(), c.handler)
			require.NoError(b, err)
			plan, ctx := delivery.PlanOf(a), context.Background()
			var result delivery.Result
			b.ReportAllocs()
			for b.Loop() {
				var d delivery.Delivery
				d.Init(plan, record, plan.Route(ctx, &record, true))
				d.Run(ctx, &result)
			}
			require.Equal(b, delivery.Completed, result.Kind)
		})
	}
}
