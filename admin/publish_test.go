package admin_test

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/replay"
)

const publishToOrders = "/admin/integrations/orders/publish"

func TestPublishGoesToTheInputTopicAlone(t *testing.T) {
	t.Parallel()
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	w := replaytest.New(t, replaytest.Options{}).Neighbour(testenv.Name("orders-"))
	publishToOrders := "/admin/integrations/" + w.Config.Integration + "/publish"
	input := w.Kafka.Topic(1)
	w.Config.Inputs = inputs.Of(input)
	refusal := serve(t, replay.New(w.Config), admin.Settings{Token: token}).post(publishToOrders, `{"payload": 1}`)
	assert.Contains(t, refusal.is(http.StatusConflict, "FOREIGN_TOPIC").body, "INPUT_TOPIC_PATTERN")
	assert.Zero(t, w.Kafka.Count(input))

	input = topicname.Input(w.Config.Integration)
	w.Config.Inputs = inputs.Of(w.Kafka.Topic(1), input)
	w.Kafka.CreateTopic(input, 1, "max.message.bytes=2000")
	api := serve(t, replay.New(w.Config), admin.Settings{Token: token})
	got := api.post(publishToOrders, `{"id": "m", "type": "order.placed", "key": "k", "headers": {"tenant": "a"},
		"payload": {"n": 12345678901234567890}, "reason": "a test"}`, "traceparent", parent)
	require.Equal(t, http.StatusAccepted, got.status, got.body)
	assert.JSONEq(t, `{"status": "PUBLISHED", "messageId": "m", "integration": "`+w.Config.Integration+`", "sealed": false,
		"through": "kafka", "attempt": 1, "topic": "`+input+`"}`, got.body)
	record := fetch.Copy(w.Kafka.Read(input, 1)[0])
	envelope, err := contract.ReadEnvelope("", &record)
	require.NoError(t, err)
	assert.Equal(t, contract.Envelope{
		MessageID: "m", CorrelationID: "k", ContentType: "application/json", SourceSystem: "admin-api", TargetSystem: w.Config.Integration,
		Attempt: 1, SchemaVersion: 1,
	}, envelope)
	assert.Equal(t, []string{`{"n": 12345678901234567890}`, "order.placed", "a", parent},
		[]string{string(record.Value), record.Headers.EventType(), record.Headers.Text("tenant"), record.Headers.Text("traceparent")})

	for body, cause := range map[string]string{
		``: "exactly one of",
		`{"payload": 1, "topic": "` + w.Config.Topic + `"}`:                   "the integration reads",
		`{"payload": 1, "payloadText": ""}`:                                   "exactly one of",
		`{"payload": 1, "id": "a\u0000"}`:                                     "message id contains a NUL",
		`{"payload": 1, "headers": {"X-Bip-Replay": "true"}}`:                 "belongs to the envelope",
		`{"payload": 1, "sourceSystem": "` + strings.Repeat("s", 1025) + `"}`: "over the 1024-byte limit",
	} {
		assert.Contains(t, api.post(publishToOrders, body).is(http.StatusBadRequest, "BAD_REQUEST").body, cause)
	}
	api.post("/admin/integrations/billing/publish", `{"payload": 1}`).is(http.StatusNotFound, "NOT_FOUND")
	api.post(publishToOrders, `{"id": "big", "payloadText": "`+incompressible(8000)+`"}`).is(http.StatusRequestEntityTooLarge, "TOO_LARGE")

	assert.Equal(t, []int64{1, 0}, []int64{w.Kafka.Count(input), w.Kafka.Count(w.Config.Topic)})
	assert.Equal(t, []string{"publish|m", "publish|big", "publish-failed|big"},
		w.Rows(`SELECT action, message_id FROM waybill_action ORDER BY action_id`))
}

func incompressible(size int) (text string) {
	for len(text) < size {
		text += rand.Text()
	}
	return text
}

func TestAServerWithoutTheKeysPassesNoPlaintextOn(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	w.Config.Encrypted = true
	api := serve(t, replay.New(w.Config), admin.Settings{Token: token})
	api.post(publishToOrders, `{"payload": 1}`).is(http.StatusConflict, "NEEDS_KEY")
	api.post(resendM, `{"correctedPayload": "x"}`).is(http.StatusConflict, "NEEDS_KEY")
	assert.EqualValues(t, 1, w.Kafka.Count(w.Config.Topic))
	assert.Equal(t, http.StatusAccepted, api.post(resendM, "").status, "a resend needs no key")
}
