package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

// refusingTarget answers 422 with the text and the request's Authorization.
func refusingTarget(t *testing.T, text string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		fmt.Fprint(w, text, r.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (w *world) startKeepingErrorBodies() *replica {
	w.config.KeepErrorBodies = true
	url := refusingTarget(w.t, "Ms Meier is blocked, ")
	return w.start(func(ctx context.Context, m *adapter.Message) error {
		return m.Post(ctx, "erp", url, http.Header{"Authorization": {"Bearer t0ps3cret"}}, nil)
	})
}

func TestAnErrorBodyIsKeptInOnePlaceUntilItsErasure(t *testing.T) {
	w := newWorld(t, layout{})
	r := w.startKeepingErrorBodies()
	w.produce(record("k", "m"))
	w.waitStatus("m", 1, contract.StatusDLQ)
	r.resend("m", "")
	w.waitStatus("m", 2, contract.StatusDLQ)

	bodies := ask[api.ErrorBodies](&r.observed, "messages/m/error-bodies", "").Bodies
	require.Len(t, bodies, 2)
	assert.Equal(t, api.ErrorBody{
		Attempt: 2, Step: "erp", OccurredAt: bodies[1].OccurredAt, StatusCode: 422, Text: "Ms Meier is blocked, Bearer xxxxxx",
	}, bodies[1])
	_, detail := r.get("/admin/messages/m")
	assert.Contains(t, detail, `"hasErrorBody":true`)
	assert.Contains(t, detail, "read-payload")
	assert.NotContains(t, detail+r.log(), "Meier")
	for _, letter := range w.deadLetters(2) {
		assert.NotContains(t, fmt.Sprintf("%s %s", letter.Headers, letter.Value), "Meier")
	}
	w.requireNotStored("t0ps3cret")

	ask[api.Erasure](&r.observed, "I/erase", `{"messageId": "m"}`)
	w.produce(record("k", "m"))
	w.waitCaughtUp()
	w.requireNotStored("Meier")
}

func TestAnErrorBodyExpiresWithThePayload(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.PayloadRetentionDays = new(int64(0))
	r := w.startKeepingErrorBodies()
	w.produce(record("k", "m"))
	w.waitStatus("m", 1, contract.StatusDLQ)
	assert.Empty(t, ask[api.ErrorBodies](&r.observed, "messages/m/error-bodies", "").Bodies)
	w.eventually("the body to be removed", func() bool { return scalar[int](w, `SELECT count(*) FROM waybill_error_body`) == 0 })
}

func TestTagsAndErrorBodiesSayThatTheyNeedOwnTables(t *testing.T) {
	w := newWorld(t, layout{contractOnly: true})
	url := refusingTarget(t, "no")
	handler := adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		m.Tag("order", "1")
		return m.Step(ctx, "erp", url, func(ctx context.Context, s adapter.Step) error {
			s.KeepErrorBody()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if err == nil {
				_, err = s.Do(request) //nolint:bodyclose // a failure has no response
			}
			return err
		})
	})
	w.config.KeepErrorBodies = true
	require.ErrorContains(t, w.launch(handler).wait(), "WAYBILL_KEEP_ERROR_BODIES is true, and this needs Waybill's own tables")

	w.config.KeepErrorBodies = false
	r := w.start(handler)
	w.produce(record("k", "m"))
	w.waitStatus("m", 1, contract.StatusDLQ)
	assert.Contains(t, r.waitLog("a tag was dropped"), "waybill migrate")
	assert.Contains(t, r.waitLog("error answer was not kept"), "waybill migrate")
}
