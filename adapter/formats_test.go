package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/testkit/testformat"
	"github.com/waybill-go/waybill/publish"
)

func partyRouter(pattern string) (*adapter.Router, *adapter.Route) {
	router := &adapter.Router{}
	return router, adapter.On(router, pattern, func(_ context.Context, m *adapter.Message, p Party) error {
		return adapter.Discard(m.Type + " " + p.Name)
	})
}

func TestARecordIsRoutedByItsNameAndDecodedOnce(t *testing.T) {
	var registry testformat.Format
	router, _ := partyRouter("shop.*")
	h := adaptertest.New(adapter.Config{}, router, adapter.WithFormat(&registry))
	assert.Equal(t, "shop.Party Ada", h.Deliver(t.Context(), adaptertest.Message{Payload: []byte(`@shop.Party {"name":"Ada"}`)}).Reason)
	assert.EqualValues(t, 1, registry.Decodes.Load())
	assert.Equal(t, "shop.json Bo", h.Deliver(t.Context(), adaptertest.Message{Type: "shop.json", Payload: []byte(`{"name":"Bo"}`)}).Reason)

	bad := h.Deliver(t.Context(), adaptertest.Message{Payload: []byte(`@shop.Party {"name":7}`)})
	assert.Equal(t, adaptertest.DeadLettered, bad.Outcome)
	assert.Equal(t, 1, bad.Tries)
}

func TestAnOutageUsesNoTryWhateverTheHandlerMakesOfIt(t *testing.T) {
	var registry testformat.Format
	registry.Down.Store(true)
	h := adaptertest.New(adapter.Config{MaxTries: 1}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		return adapter.Permanent(m.Decode(ctx, new(Party)))
	}), adapter.WithFormat(&registry))
	for _, eventType := range []string{"", "named"} {
		result := h.Deliver(t.Context(), adaptertest.Message{Type: eventType, Payload: []byte(`@shop.Party {}`)})
		assert.Equal(t, adaptertest.Stalled, result.Outcome)
		assert.Zero(t, result.Tries)
		assert.Contains(t, result.Reason, "answered 503")
	}
}

func TestUnmarshalCanBeUnavailableToo(t *testing.T) {
	router, route := partyRouter("*")
	route.Unmarshal = func([]byte, any) error { return format.Unavailable(errors.New("503")) }
	result := adaptertest.New(adapter.Config{}, router).Deliver(t.Context(), adaptertest.Message{Payload: []byte("x")})
	assert.Equal(t, adaptertest.Stalled, result.Outcome)
}

func TestRulesSeeTheKeyAndTheValueAsJSON(t *testing.T) {
	router, _ := partyRouter("*")
	router.TypeOf = func(r *contract.Record) string { return fmt.Sprintf("%s %s %s", r.EventType(), r.Key, r.Value) }
	h := adaptertest.New(adapter.Config{}, router, adapter.WithFormat(&testformat.Format{}))
	reason := func(key, payload string) string {
		return h.Deliver(t.Context(), adaptertest.Message{Key: key, Payload: []byte(payload)}).Reason
	}
	assert.Equal(t, `P c-7 {"name":"Ada"} Ada`, reason(`@string "c-7"`, `@P {"name":"Ada"}`))
	assert.Equal(t, `P {"id":7} {} `, reason(`@Key {"id":7}`, `@P {}`))
	assert.Equal(t, `P @unknown {} `, reason(`@unknown`, `@P {}`))
	assert.Equal(t, "the payload cannot be read: the registry has no such schema", reason("k", `@unknown {}`))
}

func TestKeysAndPayloadsAsJSON(t *testing.T) {
	h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		key, keyErr := m.KeyJSON(ctx)
		value, err := m.JSON(ctx)
		if keyErr != nil || err != nil {
			return errors.Join(keyErr, err)
		}
		return adapter.Discard(string(key) + " " + string(value))
	}), adapter.WithFormat(&testformat.Format{}))
	dataless := contract.Headers{}.With("ce_specversion", "1.0")
	for want, m := range map[string]adaptertest.Message{
		`{"id":7} [1]`: {Key: `@Key {"id":7}`, Payload: []byte(`@P [1]`)},
		`{"id":8} [2]`: {Key: `{"id":8}`, Payload: []byte("\uFEFF[2]")},
		`"007" null`:   {Key: "007"},
		`null null`:    {Headers: dataless, Payload: []byte{}},
		"the payload cannot be read: it is not valid JSON at byte 1": {Payload: []byte("<secret/>")},
	} {
		assert.Equal(t, want, h.Deliver(t.Context(), m).Reason)
	}
}

func TestAFramedValueNamesTheSetting(t *testing.T) {
	router, _ := partyRouter("party")
	h := adaptertest.New(adapter.Config{}, router)
	for _, m := range []adaptertest.Message{
		{Type: "party", Payload: []byte("\x00\x00\x00\x00\x07\x06Ada")},
		{Type: "party", Payload: []byte("\x06Ada"), Headers: contract.Headers{}.With(format.HeaderValueSchemaID, "\x01guid")},
		{Payload: []byte("\x00\x00\x00\x00\x07\x06Ada")},
	} {
		result := h.Deliver(t.Context(), m)
		assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
		assert.Contains(t, result.Reason, "set WAYBILL_SCHEMA_REGISTRY_URL")
	}
}

func TestARegistryThatIsNotLinkedStopsTheStart(t *testing.T) {
	config := minimalConfig()
	config.SchemaRegistry.URL = "http://127.0.0.1:8081"
	_, err := adapter.New(config, returning(nil))
	require.ErrorContains(t, err, `import _ "github.com/waybill-go/waybill/registry"`)
}

func TestWhoTakesATombstone(t *testing.T) {
	router, route := partyRouter("party")
	router.Add("raw", returning(adapter.Discard("raw")))
	h := adaptertest.New(adapter.Config{}, router)
	takers := func() (reasons []string) {
		for _, eventType := range []string{"party", "raw", "", "other"} {
			reasons = append(reasons, h.Deliver(t.Context(), adaptertest.Message{Type: eventType, Key: "k"}).Reason)
		}
		return reasons
	}
	discarded, unsupported := adapter.DiscardTombstone().Error(), `no handler for the event type "other"`
	assert.Equal(t, []string{discarded, "raw", discarded, unsupported}, takers())
	route.Unmarshal = func([]byte, any) error { return nil }
	assert.Equal(t, []string{"party ", "raw", discarded, unsupported}, takers())
	router.Tombstone = func(context.Context, *adapter.Message) error { return adapter.Discard("router") }
	assert.Equal(t, []string{"router", "raw", "router", "router"}, takers())
	route.Tombstone = func(context.Context, *adapter.Message) error { return adapter.Discard("route") }
	assert.Equal(t, []string{"route", "raw", "router", "router"}, takers())
}

func TestABrokenCloudEventSaysWhatIsWrong(t *testing.T) {
	const attributes = `"specversion":"1.0","source":"/s","type":"party"`
	router, _ := partyRouter("party")
	h := adaptertest.New(adapter.Config{}, router)
	for payload, want := range map[string]string{
		`{` + attributes + `}`:                                       `lacks the attribute "id"`,
		`{` + attributes + `,"id":"1","data_base64":"secret!"}`:      "is not Base64",
		`{` + attributes + `,"id":"1","data":1,"data_base64":""}`:    "has both",
		`{` + attributes + strings.Repeat(`,"a":1`, 1000) + `}`:      "more than 1000 attributes",
		`{` + attributes + `,"id":"2","data":{"name":["secret"]}}`:   `the field "name"`,
		`{` + attributes + `,"data":` + strings.Repeat(`[`, 100_000): "nested too deeply",
		`["secret"]`: "not a JSON object",
		``:           "not a JSON object",
	} {
		result := h.Deliver(t.Context(), adaptertest.Message{
			Payload: []byte(payload), Headers: contract.Headers{}.With("Content-Type", "Application/CloudEvents+JSON"),
		})
		assert.Equal(t, adaptertest.DeadLettered, result.Outcome, want)
		assert.Contains(t, result.Reason, want)
		assert.NotContains(t, result.Reason, "secret")
	}
}

func TestAStepPublishesThroughAFormat(t *testing.T) {
	var registry testformat.Format
	event := publish.Event{Topic: "parties", Value: Party{"Ada"}, KeyValue: 7}
	h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		return m.Publish(ctx, "tell", event)
	}), adapter.WithFormat(&registry))
	deliver := func() adaptertest.Result { return h.Deliver(t.Context(), adaptertest.Message{}) }

	registry.Down.Store(true)
	assert.Equal(t, adaptertest.Stalled, deliver().Outcome)
	registry.Down.Store(false)
	published := deliver().Published[0]
	assert.Equal(t, `@parties {"name":"Ada"}`, string(published.Payload))
	assert.Equal(t, "@parties 7", published.Key)
	assert.Equal(t, "application/x-test", published.Headers.Text(contract.HeaderContentType))

	event.Encoder = format.JSON
	assert.JSONEq(t, `{"name":"Ada"}`, string(deliver().Published[0].Payload))
	event.Value = func() {}
	assert.Equal(t, adaptertest.DeadLettered, deliver().Outcome)
	event.Payload = []byte("{}")
	assert.Contains(t, deliver().Reason, "give Payload or Value")
}
