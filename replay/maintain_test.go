package replay_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/duties"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
	"github.com/waybill-go/waybill/replay"
)

func always() bool { return true }

// maintain runs the duties until done holds.
func maintain(t *testing.T, service *replay.Service, leads func() bool, what string, done func() bool) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() { duties.Maintain(ctx, service, leads); close(stopped) }()
	defer func() { cancel(); <-stopped }()
	testenv.Eventually(t, what, done)
}

func gives(w *replaytest.World, query string, want ...string) func() bool {
	return func() bool { return slices.Equal(w.Rows(query), want) }
}

// leaveRequested commits what a resend commits before it publishes.
func leaveRequested(t *testing.T, w *replaytest.World, r model.Resend) {
	r.Attempt, r.Topic = 2, w.Config.Topic
	require.NoError(t, w.Config.DB.Change(t.Context(), w.Config.Integration, func(c *journal.Change) error {
		require.NoError(t, recovery.Audit(c, []recovery.Action{{
			Kind: recovery.ActionResend, MessageID: r.MessageID, ReplayID: r.ReplayID, ResendDetail: model.ResendDetail{PayloadSHA256: r.PayloadSHA256},
		}}))
		return recovery.RequestResends(c, []*model.Resend{&r})
	}))
}

const (
	ageResends    = `UPDATE bip_message_replay_audit SET requested_at = requested_at - interval '1 hour'`
	resendsStatus = `SELECT message_id, status FROM bip_message_replay_audit ORDER BY 1`
)

func TestACrashBetweenAuditRowAndPublish(t *testing.T) {
	onBothSchemas(t, func(t *testing.T, w *replaytest.World) {
		for _, id := range []string{"foreign", "crashed", "deleted", "journalled"} {
			w.Fail(record(id, "k"))
			r := model.Resend{ReplayID: replay.NewReplayID(), MessageID: model.ID(id), RedoSteps: []string{"erp"}}
			if id == "foreign" {
				r.ReplayID = uuid.New()
			}
			leaveRequested(t, w, r)
		}
		arrived := record("journalled", "k")
		arrived.Headers = append(arrived.Headers, kgo.RecordHeader{Key: contract.HeaderAttempt, Value: []byte("2")})
		w.Fail(arrived)
		w.Exec(`UPDATE bip_message_log SET payload_deleted_at = now() WHERE message_id = 'deleted'`)
		w.Exec(ageResends)
		w.Exec(`INSERT INTO bip_message_replay_audit (replay_id, message_id, integration, replay_attempt, target_topic, status, requested_at)
			SELECT gen_random_uuid(), 'old', 'orders', 2, 't', 'PUBLISHED', now() - interval '1 day' + n * interval '1 second'
			FROM generate_series(1, 2500) n`)

		var asked atomic.Int32
		maintain(t, w.Service, func() bool { asked.Add(1); return false }, "both duties to ask", func() bool { return asked.Load() >= 2 })
		assert.EqualValues(t, 5, w.Kafka.Count(w.Config.Topic), "only the leader works")

		maintain(t, w.Service, always, "the resends to be finished",
			gives(w, `SELECT message_id, status FROM bip_message_replay_audit WHERE message_id <> 'old' ORDER BY 1`,
				"crashed|PUBLISHED", "deleted|FAILED", "foreign|REQUESTED", "journalled|PUBLISHED"))
		assert.EqualValues(t, 6, w.Kafka.Count(w.Config.Topic))
		assert.True(t, w.Admit(w.Published("crashed", 2)).Known.Resend.Redo)
	})
}

func TestACrashWithACorrectedPayload(t *testing.T) {
	w := world(t, replaytest.Options{})
	for id, kept := range map[string][]byte{"kept": []byte("mended"), "withheld": nil} {
		w.Fail(record(id, "k"))
		leaveRequested(t, w, model.Resend{ReplayID: replay.NewReplayID(), MessageID: model.ID(id), ResendDetail: model.ResendDetail{PayloadSHA256: "digest"}, Correction: kept})
	}
	w.Exec(ageResends)
	maintain(t, w.Service, always, "the resends to end", gives(w, resendsStatus, "kept|PUBLISHED", "withheld|FAILED"))
	assert.Equal(t, "mended", string(w.Published("kept", 2).Value))
	assert.EqualValues(t, 3, w.Kafka.Count(w.Config.Topic))
	assert.Empty(t, w.Rows(`TABLE waybill_correction`))
}

func TestAResendToAVanishedTopicHoldsUpNoOther(t *testing.T) {
	w := world(t, replaytest.Options{})
	for _, id := range []string{"first", "second"} {
		w.Fail(record(id, id))
		leaveRequested(t, w, model.Resend{ReplayID: replay.NewReplayID(), MessageID: model.ID(id)})
	}
	w.Exec(`UPDATE bip_message_replay_audit SET target_topic = $1 WHERE message_id = 'first'`, testenv.Name("absent"))
	w.Exec(ageResends)
	maintain(t, w.Service, always, "the resends to end", gives(w, resendsStatus, "first|FAILED", "second|PUBLISHED"))
}

func TestAWalkVisitsARowOnceWhenItIsOldEnough(t *testing.T) {
	w := world(t, replaytest.Options{})
	old := model.Resend{ReplayID: replay.NewReplayID(), MessageID: "old"}
	leaveRequested(t, w, old)
	w.Exec(ageResends)
	leaveRequested(t, w, model.Resend{ReplayID: replay.NewReplayID(), MessageID: "young"})

	ids, walk, err := recovery.RequestedResends(t.Context(), w.Config.DB, "orders", journal.Walk{Lag: 30 * time.Minute})
	require.NoError(t, err)
	assert.Equal(t, []uuid.UUID{old.ReplayID}, ids)
	ids, _, err = recovery.RequestedResends(t.Context(), w.Config.DB, "orders", walk)
	require.NoError(t, err)
	assert.Empty(t, ids)
}

const withBytes = `
	SELECT message_id FROM bip_message_log WHERE payload_bytes IS NOT NULL
	UNION ALL SELECT message_id FROM bip_message_attempt WHERE payload_bytes IS NOT NULL ORDER BY 1`

func TestExpiredPayloadsAreRemoved(t *testing.T) {
	onBothSchemas(t, func(t *testing.T, w *replaytest.World) {
		// More rows with one time than a statement takes, and then many times.
		w.Exec(`INSERT INTO bip_message_log (message_id, integration, schema_version, status, occurred_at, last_attempt, payload_bytes)
			SELECT n::text, 'orders', 1, 'DLQ', now() - interval '9 days' + greatest(n, 2500) * interval '1 second', 1, 'x'
			FROM generate_series(1, 4000) n`)
		w.Fail(record("expired", "k"))
		w.Neighbour("other").Fail(record("theirs", "k"))
		w.Exec(`UPDATE bip_message_log SET payload_expires_at = now(); UPDATE bip_message_attempt SET payload_expires_at = now()`)
		w.Fail(record("fresh", "k"))

		maintain(t, w.Service, always, "the bytes to go", gives(w, withBytes, "fresh", "fresh", "theirs", "theirs"))
		assert.Empty(t, w.Rows(`SELECT FROM bip_message_log WHERE payload_deleted_at IS NOT NULL`))
		refusedResend(t, w, replay.Request{MessageID: "expired"}, replay.CodeNotReplayable, "Payload has expired.")
	})
}

func TestExpiryFollowsNewMessagesAndSparesWaitingOnes(t *testing.T) {
	w := world(t, replaytest.Options{})
	w.Config.Payloads.Retention = 0
	w = w.Neighbour("brief")
	withHeader := func(id string) *kgo.Record {
		r := record(id, id)
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "own", Value: []byte("header")})
		return r
	}
	w.Park(withHeader("waiting"), model.WaitFailed)
	w.Fail(withHeader("first"))
	onlyWaiting, second := gives(w, withBytes, "waiting", "waiting"), false
	maintain(t, w.Service, always, "the bytes to go twice", func() bool {
		if !second && onlyWaiting() {
			w.Fail(withHeader("second"))
			second = true
		}
		return second && onlyWaiting()
	})
	assert.Equal(t, []string{"waiting"}, w.Rows(`SELECT message_id FROM waybill_message WHERE headers IS NOT NULL`))
}
