package e2e_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/publish"
)

// conflicts lists the ids of the messages that reused one, in the order of their payloads.
func (w *world) conflicts() []string {
	return query(w, pgx.RowTo[string], `SELECT message_id FROM bip_message_log WHERE message_id LIKE '%~conflict-%' ORDER BY payload_bytes`)
}

func TestAnotherPayloadUnderAnIDIsAMessageOfItsOwn(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		g := w.newTarget()
		w.produce(valued("k", "7", "1 insert"), valued("k", "7", "2 update"), valued("k", "7", "1 insert"))
		r := w.start(g.post)
		w.waitCaughtUp()
		w.produce(valued("k", "7", "3 delete"))
		w.waitCount(contract.StatusDLQ, 2)
		require.Equal(t, []string{"1 insert"}, g.got())
		require.Equal(t, "1 insert", string(w.waitStatus("7", 1, contract.StatusCompleted).Payload))
		require.Equal(t, "2 update", string(w.deadLetters(2)[0].Value))

		for _, id := range w.conflicts() {
			require.Contains(t, w.logRow(id).Error, `message "7" came earlier`)
			r.resend(id, "")
			w.waitStatus(id, 2, contract.StatusCompleted)
		}
		r.stop()
		w.resetOffset(0)
		w.start(g.post)
		w.waitCaughtUp()
		require.Equal(t, []string{"1 insert", "2 update", "3 delete"}, g.got())
		require.Equal(t, 3, w.count(contract.StatusCompleted))
		w.deadLetters(2)
	})
}

func TestAConflictWaitsItsTurnAndIsFoundByTheProducersID(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("k", "7", "bad first"))
		w.waitStatus("7", 1, contract.StatusDLQ)
		w.produce(valued("k", "7", "second"), valued("k", "8", "third"))
		w.waitStatus("8", 1, contract.StatusReceived)
		r.stop()

		r = w.start(g.post)
		g.mend()
		r.resend("7", "")
		w.waitStatus("7", 2, contract.StatusCompleted)
		conflicts := ask[api.MessageDetail](&r.observed, "messages/7", "").Conflicts
		require.Len(t, conflicts, 1)
		w.waitStatus(conflicts[0], 1, contract.StatusDLQ)
		require.Equal(t, "7", ask[api.MessageDetail](&r.observed, "messages/"+url.PathEscape(conflicts[0]), "").ReusedID)
		require.Len(t, ask[api.MessagePage](&r.observed, "messages?id=7", "").Messages, 2)

		r.resend(conflicts[0], "")
		w.waitStatus("8", 1, contract.StatusCompleted)
		require.Equal(t, []string{"bad first", "second", "third"}, g.got())
	})
}

func TestAConflictIsFoundWithNoPayloadStored(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.PayloadMode = "metadata-only"
	g := w.newTarget()
	r := w.start(g.post)
	w.produce(valued("k", "7", "first"))
	w.waitCaughtUp()
	r.stop()

	r = w.start(g.post)
	w.produce(valued("k", "7", "first"), valued("k", "7", "second"))
	w.waitCaughtUp()
	require.Equal(t, "second", string(w.deadLetters(1)[0].Value))
	require.Equal(t, []string{"first"}, g.got())

	require.EqualValues(t, 2, ask[api.Erasure](&r.observed, "I/erase", `{"messageId": "7"}`).Messages)
	require.Zero(t, scalar[int](w, `SELECT count(fingerprint) FROM waybill_message`))
}

func TestARepeatThatIsFilteredIsNoConflict(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.Duplicates = "skip"
	g := w.newTarget()
	w.produce(valued("k", "7", "first"), valued("k", "7", "sent at noon"))
	r := w.start(g.post)
	w.waitCaughtUp()
	w.produce(valued("k", "7", "sent at one"))
	r.waitMetric(`waybill_messages_total{outcome="duplicate"}`, 2)
	require.Equal(t, []string{"first"}, g.got())
	require.Equal(t, "first", string(w.logRow("7").Payload))
	require.Equal(t, 2, scalar[int](w, `SELECT times FROM waybill_mark WHERE message_id = '7'`))
	require.Empty(t, w.conflicts())
}

func TestEncryptedPayloadsAreComparedAsPlaintext(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		w.config.EncryptionKeys = newKey
		producer, err := publish.New(publish.Config{Kafka: w.config.Kafka, EncryptionKeys: w.config.EncryptionKeys})
		require.NoError(t, err)
		defer producer.Close()
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("k", "7", "refused unread"))
		w.waitStatus("7", 1, contract.StatusDLQ)
		for _, payload := range []string{"first", "first", "second"} {
			_, err = producer.Publish(t.Context(), publish.Event{Topic: w.input, ID: "7", Key: "k", Payload: []byte(payload)})
			require.NoError(t, err)
		}
		w.waitCaughtUp()
		require.Len(t, w.conflicts(), 1)

		r.resend(w.conflicts()[0], "")
		w.waitCount(contract.StatusCompleted, 2)
		require.Equal(t, []string{"first", "second"}, g.got())
	})
}

func TestAPublishUnderAKnownIDIsACorrection(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("k", "7", "bad"))
		w.waitStatus("7", 1, contract.StatusDLQ)
		r.operate("integrations/"+w.name+"/publish", `{"id": "7", "payloadText": "mended"}`)
		w.waitStatus("7", 2, contract.StatusCompleted)

		status, answer := r.request(http.MethodPost, "/admin/integrations/"+w.name+"/publish", `{"id": "7", "payloadText": "again"}`)
		require.Equal(t, http.StatusConflict, status)
		require.Contains(t, answer, "redoSteps")
		require.Equal(t, []string{"mended"}, g.got())
		require.Equal(t, "bad", string(w.attempts("7")[0].Payload))
	})
}

func TestAMessageUnderAnotherIDKeepsItsPlaceInItsKey(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	other := w.neighbour(layout{})
	other.input, other.config.InputTopic = w.input, w.input
	theirs := other.start(succeed)
	w.produce(valued("a", "shared", "bad old"))
	other.waitCaughtUp()
	theirs.stop()
	w.produce(valued("a", "newer", "newer"), valued("b", "created", "v1"), valued("b", "created", "v2"),
		valued("b", "updated", "v3"), valued("b", "updated", "v4"))
	g := w.newTarget()
	r := w.start(g.post)
	w.waitCaughtUp()
	g.mend()

	job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend"}`)
	require.Equal(t, api.Progress{Total: 3, Published: 1, Completed: 1, Left: 2}, r.waitJobDone(job.ID))
	require.ElementsMatch(t, []string{"newer", "v1", "v3", "v4"}, g.got())
	require.Equal(t, 1, scalar[int](w, `SELECT count(DISTINCT split_part(error, E'\n', 1)) FROM bip_message_attempt
		WHERE message_id LIKE '%~conflict-%' AND attempt = 1`), "conflicts have one cause")
}
