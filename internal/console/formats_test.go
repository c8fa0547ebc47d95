package console

import (
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/examples/payments"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

const mistypedPayment = `{"id": 1001, "invoice": "INV-86", "cents": 12950, "currency": "EURO", "method": "CARD", "paid_at": "2026-03-01T10:00:00Z",
	"note": "<b>R&D</b>"}`

// avroWorld runs the payments example, which has failed on payment-1001.
type avroWorld struct {
	*world
	// original is that payment's value.
	original []byte
	// erp has each body that the ERP got.
	erp chan string
	// bareURL is a console without a registry.
	bareURL string
}

func newAvroWorld(t *testing.T) avroWorld {
	fake := registrytest.Start(t)
	w := avroWorld{world: newWorld(t), erp: make(chan string, 10)}
	w.bareURL = w.url
	w.url = ""
	w.env = append(w.env, "WAYBILL_SCHEMA_REGISTRY_URL="+fake.URL)
	w.server, w.url = w.replica()

	erp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the test compares it
		w.erp <- string(body)
	}))
	t.Cleanup(erp.Close)
	topic := w.kafka.Topic(1)
	var config adapter.Config
	require.NoError(t, setting.Parse(&config, append([]string{
		"APP_NAME=payments", "APP_KAFKA_INPUT_TOPIC=" + topic, "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN=" + topic,
		"APP_KAFKA_DLQ_TOPIC=" + w.kafka.Topic(1), "WAYBILL_GROUP_ID=" + topic, "WAYBILL_HTTP_ADDR=off", "WAYBILL_ON_FAILURE=hold-key",
	}, w.env...)))
	a, err := adapter.New(config, payments.Service{ERPURL: erp.URL}.Router(), adapter.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	w.run(a.Run)

	key := fake.Register(t, "payments-key", registry.Schema{Type: registry.Avro, Text: payments.KeySchema})
	value := fake.Register(t, "payments-value", registry.Schema{Type: registry.Avro, Text: payments.Schema})
	w.original = fake.Encode(t, value, mistypedPayment)
	w.kafka.Produce(topic, &kgo.Record{
		Key: fake.Encode(t, key, `{"id": 1001}`), Value: w.original,
		Headers: []kgo.RecordHeader{{Key: contract.HeaderMessageID, Value: []byte("payment-1001")}},
	})
	w.signedIn(operatorToken).await("/", "<b>1</b> held")
	return w
}

// booked returns the next body that the ERP gets.
func (w avroWorld) booked() string {
	testenv.Eventually(w.t, "a call to the ERP", func() bool { return len(w.erp) > 0 })
	return <-w.erp
}

func TestPagesShowAvroAsJSON(t *testing.T) {
	w := newAvroWorld(t)
	u := w.signedIn(operatorToken)
	page := messageLink("payments", "payment-1001")
	key := html.EscapeString(`{"id":1001}`)
	u.get("/holds").is(http.StatusOK, key)
	u.get("/timeline?key=1001").is(http.StatusOK, key)
	u.get(u.get(page).find(`<dt>Key</dt><dd><a href="([^"]+)"`)).is(http.StatusOK, "payment-1001", key)
	u.get(page+"&view=best").is(http.StatusOK, html.EscapeString(`"currency": "EURO"`), html.EscapeString(`"<b>R&D</b>"`))
	assert.Equal(t, string(w.original), u.get(link("/message/payload", "integration", "payments", "id", "payment-1001")).body)

	u.post("/integrations/payments/publish", "subject", "payments-value", "payload", `{"id": 1}`).is(http.StatusBadRequest, "invoice", `value="payments-value"`)
	u.post("/integrations/payments/publish", "subject", "payments-value", "json", "on", "payload",
		`{"id": 2, "invoice": "INV-2", "cents": 1, "currency": "USD", "method": "CARD", "paid_at": "2026-03-01T10:00:00Z"}`).is(http.StatusOK)
	assert.JSONEq(t, `{"invoice": "INV-2", "cents": 1, "currency": "USD", "paid_at": "2026-03-01T10:00:00Z"}`, w.booked())

	w.url = w.bareURL
	u = w.signedIn(operatorToken)
	for _, path := range []string{"/messages", "/messages?q=1001", "/timeline?key=1001", "/holds", page, page + "&view=best", page + "&view=edit"} {
		assert.Equal(t, 1, strings.Count(u.get(path).is(http.StatusOK).body, "WAYBILL_SCHEMA_REGISTRY_URL"), path)
	}
}
