//go:build kafka

package dev

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/waybill-go/waybill/examples/payments"
	"github.com/waybill-go/waybill/registry"
)

func TestAProgramThatLinksTheRegistryGetsOne(t *testing.T) {
	target := httptest.NewServer(http.NotFoundHandler())
	defer target.Close()
	t.Setenv("ERP_URL", target.URL)
	term := start(t, Config{Data: t.TempDir(), Program: "../../../examples/payments/cmd/payments"})
	term.register("payments", registry.Schema{Type: registry.Avro, Text: payments.Schema})
	term.openConsole()
	term.submit(term.expect(`Console +(\S+)/sign-in`)[0]+"/integrations/payments/publish", url.Values{
		"subject": {"payments"},
		"payload": {`{"id": 1, "invoice": "INV-1", "cents": 1, "currency": "GBP", "method": "CARD", "paid_at": "2026-03-01T10:00:00Z"}`},
	})
	term.expect(`payments +[0-9a-f-]{36} +1 +DLQ\n.*neither EUR nor USD`)
}
