package replay_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/retention"
	"github.com/waybill-go/waybill/replay"
)

// camelWrites is billing's delivery of the id m, which takes the rows over (JRN-18).
const camelWrites = `
	UPDATE bip_message_log SET integration = 'billing', correlation_id = 'theirs', error = 'theirs', payload_bytes = 'theirs',
		payload_storage = 'postgres_inline', replayable = true, payload_deleted_at = NULL, last_attempt = 1;
	UPDATE bip_message_attempt SET integration = 'billing', correlation_id = 'theirs', error = 'theirs', payload_bytes = 'theirs',
		steps_json = '[{"step": "erp", "status": "SKIPPED"}, {"step": "invoice", "status": "DELIVERED"}]' WHERE attempt = 1;
	INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, target_ref, occurred_at)
	VALUES ('m:invoice', 'm', 'invoice', 'DELIVERED', 'theirs', now()) ON CONFLICT DO NOTHING`

// takenOver gives orders a history of m that is full of the secret, and then lets billing have the id.
func takenOver(t *testing.T) (orders, billing *replaytest.World) {
	t.Parallel()
	orders = replaytest.New(t, replaytest.Options{})
	failWithSecrets(t, orders, orders.Produce(secretRecord("m")))
	_, err := orders.Service.Resend(t.Context(), replay.Actor{Reason: secret}, replay.Request{MessageID: "m"})
	require.NoError(t, err)
	failWithSecrets(t, orders, orders.Admit(orders.Published("m", 2)))
	require.NoError(t, orders.Service.Comment(t.Context(), "m", replay.Actor{Reason: secret}))
	orders.Park(secretRecord("m"), model.WaitFailed)
	orders.Exec(camelWrites)
	billing = orders.Neighbour("billing")
	require.NoError(t, billing.Service.Comment(t.Context(), "m", replay.Actor{Reason: "theirs"}))
	return orders, billing
}

func TestANewOwnerSeesNothingOfTheFirst(t *testing.T) {
	_, billing := takenOver(t)
	ctx := t.Context()
	detail, err := billing.Service.Message(ctx, "m")
	require.NoError(t, err)
	shown, err := json.Marshal(detail)
	require.NoError(t, err)
	assert.NotContains(t, string(shown), secret)
	assert.Len(t, detail.Timeline, 2, "its attempt and its comment")
	assert.Len(t, detail.Steps, 1)
	assert.Nil(t, detail.Queue)
	assert.Nil(t, detail.Position)

	payload, err := billing.Service.Payload(ctx, "m", 0)
	require.NoError(t, err)
	assert.Empty(t, payload.Headers)
	_, err = billing.Service.Payload(ctx, "m", 2)
	assert.Equal(t, replay.CodeNoPayload, replay.CodeOf(err))
	found, err := billing.Directory().Search(ctx, nil, api.Filter{Key: secret}, api.Page{})
	require.NoError(t, err)
	assert.Empty(t, found.Messages)

	resent := billing.Published("m", resend(t, billing, replay.Request{MessageID: "m"}).Attempt)
	assert.Equal(t, []string{"theirs", "theirs"}, []string{string(resent.Key), string(resent.Value)})
	assert.NotContains(t, strings.Join(headers(resent), " "), secret)
}

func erase(t *testing.T, w *replaytest.World, request api.EraseRequest, want ...string) {
	t.Helper()
	erased, err := w.Service.Erase(t.Context(), replay.Actor{}, request)
	require.NoError(t, err)
	require.Equal(t, want, erased.MessageIDs)
}

func restored(t *testing.T, w *replaytest.World) []string {
	ids, err := retention.FindRestored(t.Context(), w.Config.DB, w.Config.Integration)
	require.NoError(t, err)
	return model.Strings(ids)
}

func TestEachOwnerErasesItsOwnRows(t *testing.T) {
	t.Run("the first", func(t *testing.T) {
		orders, _ := takenOver(t)
		theirs := rowsWith(orders, "theirs")
		erase(t, orders, api.EraseRequest{Key: secret}, "m")
		assert.Empty(t, tablesWithSecret(orders))
		assert.Equal(t, theirs, rowsWith(orders, "theirs"))
		assert.Empty(t, restored(t, orders))
	})
	t.Run("the second", func(t *testing.T) {
		orders, billing := takenOver(t)
		ours := rowsWith(orders, secret)
		erase(t, billing, api.EraseRequest{Key: "theirs"}, "m")
		assert.Empty(t, rowsWith(orders, "theirs"))
		assert.Equal(t, ours, rowsWith(orders, secret))
		detail, err := billing.Service.Message(t.Context(), "m")
		require.NoError(t, err)
		assert.True(t, detail.Erased)

		assert.Empty(t, restored(t, billing))
		orders.Exec(camelWrites)
		assert.Equal(t, []string{"m"}, restored(t, billing))
	})
}

func TestErasureFollowsAScopedMessageIntoTheAudit(t *testing.T) {
	t.Parallel()
	orders := replaytest.New(t, replaytest.Options{})
	billing := orders.Neighbour("billing")
	publish := func(w *replaytest.World) {
		_, err := w.Service.Publish(t.Context(), replay.Actor{Reason: "why"}, api.PublishRequest{ID: "m", PayloadText: new("payload of m")}, nil)
		require.NoError(t, err)
	}
	for _, w := range []*replaytest.World{orders, billing} {
		publish(w)
		w.Fail(replaytest.Record("m", "k"))
	}
	const kept = `SELECT integration FROM waybill_action WHERE num_nonnulls(reason, payload_sha256) > 0`
	erase(t, orders, api.EraseRequest{MessageID: "m"}, "m")
	assert.Equal(t, []string{"billing"}, orders.Rows(kept))
	erase(t, billing, api.EraseRequest{MessageID: "m"}, contract.ScopedID("billing", "m"))
	assert.Empty(t, orders.Rows(kept))

	publish(billing)
	assert.Empty(t, orders.Rows(`SELECT 1 FROM waybill_action WHERE payload_sha256 IS NOT NULL`), "an erased message gets no new digest")
}

func TestAHeartbeatDoesNotBringAnErasedErrorBack(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	beat := query.Heartbeat{ReplicaID: uuid.New(), Integration: "orders", Status: health.Status([]api.Reason{health.Braked("erp", time.Now(), "m", secret)})}
	require.NoError(t, query.WriteHeartbeat(t.Context(), w.Config.DB, beat))
	require.Equal(t, []string{"waybill_replica"}, tablesWithSecret(w))
	erase(t, w, api.EraseRequest{MessageID: "m"}, "m")
	assert.Empty(t, tablesWithSecret(w))
	require.NoError(t, query.WriteHeartbeat(t.Context(), w.Config.DB, beat))
	assert.Empty(t, tablesWithSecret(w))
}

func TestReadsAndDenialsCrowdNothingOutOfATimeline(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	require.NoError(t, w.Service.Comment(t.Context(), "m", replay.Actor{Reason: "a note"}))
	w.Exec(`INSERT INTO waybill_action (integration, action, message_id, identity)
		SELECT 'orders', action, 'm', 'token:t' FROM unnest('{denied,read-payload}'::text[]) action, generate_series(1, 250)`)
	detail, err := w.Service.Message(t.Context(), "m")
	require.NoError(t, err)
	shown := map[string]int{}
	for _, e := range detail.Timeline {
		if e.Action != nil {
			shown[e.Action.Action]++
		}
	}
	assert.Equal(t, map[string]int{"comment": 1, "read-payload": 200}, shown)
}

func TestRedoStepsAreLimited(t *testing.T) {
	t.Parallel()
	w := replaytest.New(t, replaytest.Options{})
	w.Fail(replaytest.Record("m", "k"))
	redo := func(count, size int) replay.Request {
		return replay.Request{MessageID: "m", RedoSteps: slices.Repeat([]string{strings.Repeat("s", size)}, count)}
	}
	refusedResend(t, w, redo(1001, 1), replay.CodeBadRequest, "1001 steps")
	refusedResend(t, w, redo(1, 4097), replay.CodeBadRequest, "4097 bytes")
	refusedResend(t, w, redo(65, 4096), replay.CodeBadRequest, "in all")
	assert.Empty(t, w.Rows(`SELECT 1 FROM bip_message_replay_audit`))
	resend(t, w, redo(1000, 262))
}
