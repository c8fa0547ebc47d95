//go:build browser

package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// retype selects some text in the payload's editor, and types over it.
func (b *browser) retype(old, text string) {
	b.t.Helper()
	require.True(b.t, evaluate[bool](b, fmt.Sprintf(`{
		const e = document.querySelector("textarea"), at = e.value.indexOf(%q);
		e.focus(); e.setSelectionRange(at, at + %d); at >= 0 }`, old, len(old))), "the editor lacks %s", old)
	b.do(chromedp.KeyEvent(text))
}

func TestBrowserCorrectsAnAvroFailureAsJSON(t *testing.T) {
	w := newAvroWorld(t)
	page := messageLink("payments", "payment-1001")
	b := w.browser()
	b.open("/")
	b.signIn(operatorToken)
	b.picture("avro-messages", "/messages?q=1001")
	b.await(`{"id":1001}`)
	b.picture("avro-holds", "/holds")
	b.picture("avro-message", page+"&view=best")
	b.picture("avro-edit", page+"&view=edit")
	b.picture("avro-test-event", "/integrations/payments/publish")

	b.do(chromedp.EmulateViewport(1280, 800))
	b.open("/messages?q=1001")
	b.click("td [data-row]")
	b.await("the currency is neither EUR nor USD")
	b.click("#show")
	b.await(`"cents": 12950, "currency": "EURO", "method": "CARD"`)
	b.click("#edit")
	b.retype("EURO", "EUR")
	b.retype("CARD", "CASH")
	assert.Equal(t, 400, b.click(`[value=resend]`))
	assert.Contains(t, b.text("[role=alert]"), "method")
	assert.Contains(t, evaluate[string](b, `document.querySelector("textarea").value`), "\"EUR\",\n  \"method\": \"CASH\"", "the typing is kept")
	assert.Empty(t, w.erp)

	b.retype("CASH", "TRANSFER")
	b.click(`[value=resend]`)
	b.await("COMPLETED, attempt 2")
	assert.JSONEq(t, `{"invoice": "INV-86", "cents": 12950, "currency": "EUR", "paid_at": "2026-03-01T10:00:00Z"}`, w.booked())
	b.click("#show")
	b.await(`"currency": "EUR", "method": "TRANSFER"`)
	b.open(page + "&view=best&attempt=1")
	b.await(`"currency": "EURO"`)

	b.url = w.bareURL
	b.picture("avro-no-registry", page+"&view=best")
	b.await("set WAYBILL_SCHEMA_REGISTRY_URL")
}
