package flow_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/internal/flow"
)

type accepting struct{}

func (accepting) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

// BenchmarkFlow shows what expressions add to a message of 1 KiB, with no servers.
func BenchmarkFlow(b *testing.B) {
	const line = `{"sku":"SKU-12345","name":"A teapot of cast iron, black","quantity":2,"cents":1999}`
	payload := `{"number":"A-1","country":"NO","customer":{"id":7},"total":19.90,"lines":[` + strings.Repeat(line+",", 9) + line + `],"note":"n"}`
	const mapping = `steps: [{id: a, path: "/orders/${payload.number}", headers: {x-key: "${key}"}, body: {c: "${payload.customer.id}", t: "${payload.total}", n: "${payload.?note}"`
	for _, c := range []struct{ name, text string }{
		{"plain", "steps: [{id: a}]"},
		{"fields", mapping + "}}]"},
		{"filter", "filter: payload.country == 'NO'\n" + mapping + "}}]"},
		{"list", mapping + `, l: "${payload.lines.map(l, {'s': l.sku, 'c': l.quantity * l.cents})}"}}]`},
		{"filtered", "filter: type.startsWith('invoice.')\nsteps: [{id: a}]"},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := start(b, c.text+oneTarget, flow.Environment{Variables: []string{"ERP_URL=http://erp.invalid"}, Transport: accepting{}})
			m := adaptertest.Message{Key: "k", Type: "order.placed", Payload: []byte(payload)}
			require.Empty(b, f.deliver(m).Reason)
			b.ReportAllocs()
			for b.Loop() {
				f.deliver(m)
			}
		})
	}
}
