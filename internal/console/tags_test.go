package console

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

// refusedOrder has the order SO-4711 complete in billing, and then be refused by the target of orders.
func (w *world) refusedOrder() (operator user) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		fmt.Fprint(w, `{"error": "Ms Meier is blocked", "hint": "`+markup+`"}`)
	}))
	w.t.Cleanup(target.Close)
	w.integration("billing")
	w.integration("orders", "WAYBILL_KEEP_ERROR_BODIES=true")
	operator = w.signedIn(operatorToken)
	for _, m := range []struct{ integration, id, payload, badge string }{
		{"billing", "invoice-88", order("south"), "badge COMPLETED"}, {"orders", "order-31", target.URL, "badge DLQ"},
	} {
		r := record(m.id, "customer-17", m.payload)
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "order", Value: []byte("SO-4711")})
		w.kafka.Produce(w.topics[m.integration], r)
		operator.await(messageLink(m.integration, m.id), m.badge)
	}
	return operator
}

func TestAnOrderIsFollowedAcrossIntegrationsAndErased(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	operator := w.refusedOrder()
	support, owner := w.signedIn(readerToken), w.signedIn(ownerToken)
	page := messageLink("orders", "order-31")

	found := support.get("/jump?q=+SO-4711").is(http.StatusOK, "<h1 class=\"id\">order-31", "order: <b>SO-4711</b>", "Reading it needs the role payloads")
	timeline := found.find(`(?s)id="tags".*?href="([^"]+)"`)
	assert.NotContains(t, support.get(timeline).is(http.StatusOK, "order-31").body, "invoice-88")
	assert.NotContains(t, support.get(page+"&answers=show").is(http.StatusForbidden).body, "Meier")

	assert.NotContains(t, operator.get(page).is(http.StatusOK, "Show the answer").body, "Meier")
	operator.get(page+"&answers=show").is(http.StatusOK, "Ms Meier is blocked", html.EscapeString(markup))
	operator.post(page, "do", "comments", "comment", "Asked sales.")
	for _, path := range []string{timeline, "/timeline?key=customer-17", "/timeline?correlationId=customer-17"} {
		_, events, _ := strings.Cut(operator.get(path).body, "What happened")
		assert.Regexp(t, `(?s)billing.*COMPLETED.*orders.*DLQ.*Asked sales`, events)
	}
	operator.get("/timeline?state=failed").is(http.StatusBadRequest, "needs an id")
	operator.await("/integrations/orders/bulk?action=resend&tag=order%3DSO-4711&count=now", "<b>1</b> to resend")

	erase := owner.get(timeline).find(`data-erase href="([^"]+)"`)
	assert.NotContains(t, operator.get(timeline).body, "data-erase")
	operator.post(erase).is(http.StatusForbidden)
	owner.post(erase + "&state=completed").is(http.StatusBadRequest)
	owner.get(erase).is(http.StatusOK, "<b>1</b> to erase")
	owner.post(erase, "reason", "request 2291").is(http.StatusOK, "<b>1</b> erased", "remain in Kafka")
	assert.NotContains(t, operator.get(timeline).is(http.StatusOK, "invoice-88").body, "order-31")
}
