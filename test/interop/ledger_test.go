//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const orderID = "order-1"

func TestWaybillResendsWhatTheOtherJournalled(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		first := w.failHalfway(w.startLibrdkafka())
		second := w.startWaybill()
		testenv.Eventually(t, "Waybill to be ready", func() bool { return second.ask(http.MethodGet, "/readyz").Code == http.StatusOK })
		answer := second.ask(http.MethodPost, "/admin/messages/"+orderID+"/resend")
		require.Equal(t, http.StatusAccepted, answer.Code, answer.Body.String())
		w.requireFinishedBy(first, second, "dotnet-handler", "go-handler")
	})
}

func TestTheOtherSkipsWhatWaybillDelivered(t *testing.T) {
	onBothStores(t, func(_ *testing.T, w *world) {
		first := w.failHalfway(w.startWaybill())
		again := record("customer", orderID)
		again.Headers = append(again.Headers, kgo.RecordHeader{Key: contract.HeaderAttempt, Value: []byte("2")})
		w.kafka.Produce(w.topic, again)
		w.requireFinishedBy(first, w.startLibrdkafka(), "go-handler", "dotnet-handler")
	})
}

// failHalfway has the member deliver the order's first step, dead-letter it at the second, and stop.
func (w *world) failHalfway(m *member) *member {
	w.refuse(orderID+":charge", true)
	w.kafka.Produce(w.topic, record("customer", orderID))
	w.kafka.WaitCaughtUp(w.name, w.topic)
	m.stop()
	w.refuse(orderID+":charge", false)
	return m
}

func (w *world) requireFinishedBy(first, second *member, firstRoute, secondRoute string) {
	w.kafka.WaitCaughtUp(w.name, w.topic)
	assert.Equal(w.t, []call{{first.name, orderID + ":reserve", orderID}, {second.name, orderID + ":charge", orderID}}, w.accepted())
	assert.Equal(w.t, []string{"1 " + firstRoute + " DLQ DELIVERED FAILED", "2 " + secondRoute + " COMPLETED SKIPPED DELIVERED"},
		w.texts(`SELECT concat_ws(' ', attempt, route_id, status, steps_json->0->>'status', steps_json->1->>'status')
			FROM bip_message_attempt ORDER BY attempt`))
	assert.Equal(w.t, []string{"2 COMPLETED"}, w.texts(`SELECT last_attempt || ' ' || status FROM bip_message_log`))
	assert.EqualValues(w.t, 1, w.kafka.Count(w.dlq))
}

func (m *member) ask(method, path string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+adminToken)
	m.admin.ServeHTTP(answer, request)
	return answer
}
