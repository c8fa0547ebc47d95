package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestAlertsReachASlowWebhookWithoutPayloads(t *testing.T) {
	w := newWorld(t, layout{})
	var mu sync.Mutex
	var posted string
	answer, release := context.WithCancel(t.Context())
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		posted += string(body)
		mu.Unlock()
		<-answer.Done()
	}))
	t.Cleanup(webhook.Close)
	told := func(text string) {
		testenv.Eventually(t, "an alert with "+text, func() bool {
			mu.Lock()
			defer mu.Unlock()
			require.NotContains(t, posted, "private")
			return strings.Contains(posted, text)
		})
	}
	w.config.OnFailure = "hold-key"
	w.config.Alerts = adapter.AlertConfig{URL: adapter.Secret(webhook.URL), Interval: 100 * time.Millisecond}
	r := w.start(adapter.HandlerFunc(func(_ context.Context, m *adapter.Message) error {
		switch string(m.Payload) {
		case "private":
			return adapter.Permanent(fmt.Errorf("cannot use %s", m.Payload))
		case "good":
			return nil
		}
		return errors.New("connection refused")
	}))

	bad := record("k", "order")
	bad.Value = []byte("private")
	w.produce(bad)
	told("Failed messages")
	w.produce(record("other", "good"))
	w.waitStatus("good", 1, contract.StatusCompleted) // while the webhook hangs
	release()
	told("Failures that hold their key")

	for i := range 30 {
		w.produce(record(fmt.Sprint("key", i), fmt.Sprint("down", i)))
	}
	told("The brake is engaged")
	r.stop()
}
