package notify_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/examples/notify"
)

type service struct {
	*adaptertest.Harness
	sent   []string
	alerts strings.Builder
}

func start(t *testing.T) *service {
	s := &service{}
	gateway := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notify.Notice
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&n))
		s.sent = append(s.sent, strings.TrimSpace(strings.Join([]string{r.URL.Path, n.To, n.Template, n.Reference}, " ")))
	}))
	t.Cleanup(gateway.Close)
	router := notify.Service{MailURL: gateway.URL + "/mail", SMSURL: gateway.URL + "/sms"}.Router()
	s.Harness = adaptertest.New(adapter.Config{}, router, notify.Options(slog.New(slog.NewTextHandler(&s.alerts, nil)))...)
	return s
}

func event(eventType, members string) adaptertest.Message {
	return adaptertest.Message{Type: eventType, Payload: []byte(`{"email": "c7@example.com"` + members + `}`)}
}

func TestEachTypeReachesItsChannels(t *testing.T) {
	for _, c := range []struct {
		eventType, members string
		outcome            adaptertest.Outcome
		sent               []string
	}{
		{"user.registered", ``, adaptertest.Completed, []string{"/mail c7@example.com user.registered"}},
		{"order.shipped", `, "order": "1042"`, adaptertest.Completed, []string{"/mail c7@example.com order.shipped 1042"}},
		{"invoice.paid", `, "number": "9", "phone": "555"`, adaptertest.Completed, []string{"/mail c7@example.com invoice.paid 9"}},
		{"invoice.overdue", `, "number": "9", "phone": "555"`, adaptertest.Completed,
			[]string{"/mail c7@example.com invoice.overdue 9", "/sms 555 invoice.overdue 9"}},
		{"user.password-reset", `, "expiresAt": "2020-01-01T00:00:00Z"`, adaptertest.Discarded, nil},
		{"user.password-reset", ``, adaptertest.DeadLettered, nil},
		{"review.posted", ``, adaptertest.Unsupported, nil},
	} {
		t.Run(c.eventType, func(t *testing.T) {
			s := start(t)
			assert.Equal(t, c.outcome, s.Deliver(t.Context(), event(c.eventType, c.members)).Outcome)
			assert.Equal(t, c.sent, s.sent)
		})
	}
}

func TestPasswordResetIsRetriedSoonerAndMoreOften(t *testing.T) {
	s, down := start(t), errors.New("the gateway is down")
	s.FailStep("mail", down, down, down)

	result := s.Deliver(t.Context(), event("user.password-reset", `, "expiresAt": "2999-01-01T00:00:00Z"`))

	assert.Equal(t, adaptertest.Completed, result.Outcome)
	assert.Equal(t, []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second}, result.Waits)
}

func TestFailedSMSRaisesAnAlertAndItsResendMailsNoSecondTime(t *testing.T) {
	s := start(t)
	s.FailStep("sms", adapter.Permanent(errors.New("out of credit")))
	failed := s.Deliver(t.Context(), event("invoice.overdue", `, "phone": "555"`))
	require.Equal(t, adaptertest.DeadLettered, failed.Outcome)
	assert.Contains(t, s.alerts.String(), "out of credit")

	assert.Equal(t, []string{"mail SKIPPED", "sms DELIVERED"}, s.Resend(t.Context(), failed.ID).Trail())
}

func TestImportsNotifyNobody(t *testing.T) {
	s, imported := start(t), event("user.registered", "")
	imported.Headers = imported.Headers.With(contract.HeaderSourceSystem, "import")

	assert.Equal(t, adaptertest.Discarded, s.Deliver(t.Context(), imported).Outcome)
	assert.Empty(t, s.sent)
}
