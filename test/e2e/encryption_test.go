package e2e_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/publish"
)

const (
	oldKey       = "old:AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="
	newKey       = "new:AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI="
	confidential = "card 4111"
)

// produceSealed publishes the confidential text under each id, with one record key.
func (w *world) produceSealed(keys publish.Secret, ids ...string) {
	w.t.Helper()
	p, err := publish.New(publish.Config{Kafka: w.config.Kafka, EncryptionKeys: keys})
	require.NoError(w.t, err)
	defer p.Close()
	for _, id := range ids {
		_, err = p.Publish(w.t.Context(), publish.Event{Topic: w.input, ID: id, Key: "k", Payload: []byte(confidential)})
		require.NoError(w.t, err)
	}
}

// requireOnlyCiphertext looks through every table, and the topics.
func (w *world) requireOnlyCiphertext(topics ...string) {
	w.t.Helper()
	w.requireNotStored(confidential)
	for _, topic := range topics {
		for _, r := range w.kafka.Read(topic, int(w.kafka.Count(topic))) {
			require.NotContains(w.t, string(r.Value), confidential, topic)
		}
	}
}

func payloadsSeen(c *calls) (seen []string) {
	for _, m := range c.all() {
		seen = append(seen, m.ID+": "+string(m.Payload))
	}
	return seen
}

func TestAMissingKeyIsMendedByAResend(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		r := w.start(c.of(succeed))
		w.produceSealed(oldKey, "order")
		require.Contains(t, w.waitStatus("order", 1, contract.StatusDLQ).Error, `the key "old"`)
		require.True(t, contract.IsSealed(w.deadLetters(1)[0].Value))
		w.waitCaughtUp()
		r.stop()

		w.config.EncryptionKeys = newKey + "," + oldKey
		w.start(c.of(succeed)).resend("order", "")
		w.waitStatus("order", 2, contract.StatusCompleted)
		require.Equal(t, []string{"order: " + confidential}, payloadsSeen(&c))
		w.requireOnlyCiphertext(w.input, w.dlq)
	})
}

func TestSealedMessagesWaitAndAreCorrectedUnderAScopedID(t *testing.T) {
	first := newWorld(t, layout{})
	first.start(succeed)
	first.produce(record("k", "order"))
	first.waitStatus("order", 1, contract.StatusCompleted)

	w := first.neighbour(layout{})
	w.config.EncryptionKeys, w.config.OnFailure = oldKey, "hold-key"
	scoped := contract.ScopedID(w.name, "order")
	var c calls
	r := w.start(c.of(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "order" && m.Attempt < 3 {
			return errRefused
		}
		return nil
	}))
	w.produceSealed(oldKey, "order", "behind")
	w.waitStatus("behind", 1, contract.StatusReceived)
	w.requireOnlyCiphertext()
	r.resend(scoped, "")
	w.waitStatus(scoped, 2, contract.StatusDLQ)
	r.resend(scoped, `{"correctedPayload": "`+confidential+` mended"}`)
	w.waitStatus("behind", 1, contract.StatusCompleted)
	status, answer := r.request(http.MethodPost, "/admin/integrations/"+w.name+"/publish", `{"id": "test", "payloadText": "`+confidential+`"}`)
	require.Equal(t, http.StatusAccepted, status, answer)
	w.waitStatus("test", 1, contract.StatusCompleted)

	require.Equal(t, []string{
		"order: " + confidential, "order: " + confidential, "order: " + confidential + " mended", "behind: " + confidential, "test: " + confidential,
	}, payloadsSeen(&c))
	w.requireOnlyCiphertext(w.input, w.dlq)
	require.NotContains(t, r.log(), confidential)
}

func TestAFailureFromBeforeTheKeysIsResentEncrypted(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		r := w.start(func(context.Context, *adapter.Message) error { return adapter.Permanent(errRefused) })
		w.produceSealed("", "order")
		w.waitStatus("order", 1, contract.StatusDLQ)
		w.waitCaughtUp()
		r.stop()

		var c calls
		w.config.EncryptionKeys = oldKey
		w.start(c.of(succeed)).resend("order", "")
		w.waitStatus("order", 2, contract.StatusCompleted)
		require.Equal(t, []string{"order: " + confidential}, payloadsSeen(&c))
		require.True(t, contract.IsSealed(w.kafka.Read(w.input, 2)[1].Value))
	})
}

func TestPlaintextIsNeitherHandledNorCopiedWhereKeysAreSet(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.EncryptionKeys, w.config.OnFailure = oldKey, "hold-key"
	var c calls
	r := w.start(c.of(succeed))
	w.produceSealed("", "plain", "behind")
	refused := w.waitStatus("plain", 1, contract.StatusDLQ)
	require.Contains(t, refused.Error, "not encrypted")
	require.Equal(t, contract.ReasonNotSealed, refused.DisabledReason)
	require.Contains(t, headersOf(w.deadLetters(1)[0]).Text(contract.HeaderDLQValueOmitted), w.input+"/0@0")
	w.waitStatus("behind", 1, contract.StatusReceived)
	w.requireOnlyCiphertext(w.dlq)
	r.resend("plain", "")
	w.waitStatus("plain", 2, contract.StatusDLQ)
	require.Empty(t, c.all(), "a resend let refused plaintext in")
	w.waitCaughtUp()
	r.stop()

	w.config.EncryptionPlaintext = "Accept"
	w.start(c.of(succeed)).resend("plain", "")
	w.waitStatus("behind", 1, contract.StatusCompleted)
	require.Equal(t, []string{"plain: " + confidential, "behind: " + confidential}, payloadsSeen(&c))
}
