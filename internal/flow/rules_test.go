package flow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testformat"
)

func TestTheFilter(t *testing.T) {
	erp := serve(t, nil)
	m := adaptertest.Message{
		Topic: "shop", Type: "order.placed", Key: "eu-1", Headers: contract.Headers{}.With("Region", "eu"),
		Payload: []byte("\uFEFF" + `{"id":12345678901234567890,"country":"NO"}`),
	}
	for filter, want := range map[string]adaptertest.Outcome{
		`type.startsWith("order.") && topic == "shop"`: adaptertest.Completed,
		`${ key.startsWith("us-") }`:                   adaptertest.Filtered,
		`headers.region in ["eu", "uk"]`:               adaptertest.Completed,
		`headers["x-missing"] == "eu"`:                 adaptertest.Filtered,
		`headers.missing != "test"`:                    adaptertest.Completed,
		`has(headers.missing) == true`:                 adaptertest.Filtered,
		`payload.id == 12345678901234567890u`:          adaptertest.Completed,
		`payload.id == 12345678901234567891u`:          adaptertest.Filtered,
		`payload.?vip.orValue(false)`:                  adaptertest.Filtered,
		`type == "invoice.paid" && payload.total > 0`:  adaptertest.Filtered,
		`payload.contry == "NO"`:                       adaptertest.DeadLettered,
	} {
		result := erp.run(t, "filter: |\n  "+filter+"\nsteps: [{id: a}]").deliver(m)
		assert.Equal(t, want, result.Outcome, "%s: %s", filter, result.Reason)
		assert.Equal(t, want == adaptertest.Completed, len(erp.take()) == 1, filter)
	}
}

func TestARecordThatTheFilterCannotJudgeIsNeitherLostNorSent(t *testing.T) {
	erp := serve(t, nil)
	f := erp.run(t, "filter: payload.country == 'NO'\nsteps: [{id: a}]")
	requirePermanent(t, f.send(`{"land":"private"}`), `filter: payload.country == 'NO': the field "country" is missing`)
	requirePermanent(t, f.send(`private`), "the payload cannot be read")
	require.Empty(t, erp.take())
}

func TestOnlyAFilterOnThePayloadDecodesIt(t *testing.T) {
	for filter, decodes := range map[string]bool{
		`type == "Invoice" || topic == "a" || key == "b" || headers.c == "d"`: false,
		`payload.n == 2`: true,
	} {
		f := new(testformat.Format)
		h := start(t, "filter: "+filter+"\nsteps: [{id: a}]"+oneTarget, serve(t, nil).environment(), adapter.WithFormat(f))
		requireOutcome(t, adaptertest.Filtered, h.send(`@Order {"n":1}`))
		assert.Equal(t, decodes, f.Decodes.Load() > 0, filter)
	}
}

func TestRulesForIDTypeAndTags(t *testing.T) {
	erp := serve(t, nil)
	f := erp.run(t, `
type: payload.?kind
filter: type != "ping"
id: ${topic}:${payload.id}
tags:
  Order: payload.id
  sku: payload.lines.map(l, l.sku)
  absent: payload.customer.id
routes:
  - {type: order.placed, steps: [{id: a, path: "/${id}"}]}
`)
	const order = `{"id":9007199254740993,"kind":"order.placed","lines":[{"sku":"a"},{"sku":"b"}]}`
	result := f.send(order)
	requireOutcome(t, adaptertest.Completed, result)
	assert.Equal(t, "test:9007199254740993", result.ID)
	assert.ElementsMatch(t, []contract.Tag{{Name: "order", Value: "9007199254740993"}, {Name: "sku", Value: "a"}, {Name: "sku", Value: "b"}}, result.Tags)
	f.send(order)
	assert.Equal(t, "/test%3A9007199254740993", erp.only(t).URI, "a repeat calls no step")

	requireOutcome(t, adaptertest.Filtered, f.send(`{"kind":"ping"}`))
	requireOutcome(t, adaptertest.Completed, f.deliver(adaptertest.Message{Type: "order.placed", Payload: []byte(`{"id":2}`)}))
	requirePermanent(t, f.send(`{"kind":"order.placed"}`), `id: payload.id: the field "id" is missing`)

	strict := erp.run(t, "type: payload.kind\nsteps: [{id: a}]")
	requirePermanent(t, strict.deliver(adaptertest.Message{Type: "own", Payload: []byte("{}")}), `type: payload.kind: the field "kind" is missing`)
}
