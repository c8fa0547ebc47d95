package e2e_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

func TestNothingIsWrittenToACompactedTopic(t *testing.T) {
	w := newWorld(t, layout{input: []string{"cleanup.policy=compact"}})
	g := w.newTarget()
	r := w.start(g.post)
	w.produce(valued("cust", "v1", "bad v1"))
	w.waitStatus("v1", 1, contract.StatusDLQ)
	r.pause()
	g.mend()
	w.produce(valued("cust", "v2", "v2"))
	require.Equal(t, api.ThroughJournal, ask[api.ResendReceipt](&r.observed, "messages/v1/resend", "{}").Through)
	status, answer := r.request(http.MethodPost, "/admin/integrations/"+w.name+"/publish", `{"key": "cust", "payload": 1}`)
	require.Equal(t, http.StatusConflict, status)
	require.Contains(t, answer, "is compacted")
	r.stop()

	w.start(g.post).resume()
	w.waitCount(contract.StatusCompleted, 2)
	require.ElementsMatch(t, []string{"bad v1", "v2"}, g.got())
	require.EqualValues(t, 2, w.kafka.Count(w.input))
	require.Zero(t, scalar[int](w, `SELECT count(*) FROM waybill_inbox`))
}

func TestARecordThatIsProducedAfterAResendRunsAfterIt(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		const keys = 20
		var c calls
		w.config.Brake = "off"
		r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
			if m.ID[0] == 'm' {
				return refuseFirstAttempt(ctx, m)
			}
			return nil
		}))
		w.produce(series(keys, keys)...)
		w.waitCount(contract.StatusDLQ, keys)
		for _, old := range series(keys, keys) {
			r.resend(string(old.Value), "")
			w.produce(record(string(old.Key), "newer than "+string(old.Value)))
		}
		w.waitCount(contract.StatusCompleted, 2*keys)
		for _, old := range series(keys, keys) {
			id := string(old.Value)
			require.Equal(t, []string{id, id, "newer than " + id}, c.ids(string(old.Key)))
		}
	})
}

func TestOnlyTheIntegrationThatWasAskedRunsAResend(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	other := w.neighbour(layout{})
	other.input, other.config.InputTopic = w.input, w.input
	var ours, theirs calls
	r := w.start(ours.of(refusing("old")))
	other.start(theirs.of(succeed))
	w.produce(record("k", "old"), record("k", "new"))
	w.waitCaughtUp()
	other.waitCaughtUp()

	r.resend("old", "")
	w.waitCount(contract.StatusCompleted, 2)
	other.waitCaughtUp()
	require.Equal(t, []string{"old", "new", "old"}, ours.ids())
	require.Equal(t, []string{"old", "new"}, theirs.ids())
}

func TestATopicThatThePatternNamesTakesResends(t *testing.T) {
	w := newWorld(t, layout{foreign: true, contractOnly: true})
	r := w.start(refuseFirstAttempt)
	w.produce(record("k", "m"))
	w.waitStatus("m", 1, contract.StatusDLQ)
	status, answer := r.act("m", "resend", "")
	require.Equal(t, http.StatusConflict, status)
	require.Contains(t, answer, "waybill migrate")
	require.Contains(t, answer, "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN")
	r.stop()

	w.config.ResendTopicPattern = w.input
	w.start(refuseFirstAttempt).resend("m", "")
	w.waitStatus("m", 2, contract.StatusCompleted)
	require.EqualValues(t, 2, w.kafka.Count(w.input))
}

func TestAJobRunsInOrderThroughASmallBuffer(t *testing.T) {
	onBothWays(t, layout{partitions: 2}, func(t *testing.T, w *world) {
		const count = 300
		var c calls
		w.config.Brake, w.config.BufferRecords = "off", 100
		r := w.start(c.of(refuseFirstAttempt))
		w.produce(series(count, 7)...)
		w.waitCount(contract.StatusDLQ, count)

		require.Equal(t, w.way(), ask[api.Preview](&r.observed, "I/jobs/preview", `{"action": "resend"}`).Through)
		job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "unthrottled": true}`)
		require.Equal(t, api.Progress{Total: count, Published: count, Completed: count}, r.waitJobDone(job.ID))
		requireResentInKeyOrder(t, &c, count)
	})
}

func TestCredentialLikeHeadersAreResentFromKafka(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		r := w.start(c.of(refuseFirstAttempt))
		headers := []string{"author", "an author", "region", "north", "session_id", "a session"}
		w.produce(record("a", "lost", headers...), record("b", "kept", headers...), record("c", "corrected", headers...))
		w.waitCount(contract.StatusDLQ, 3)
		w.removeRecordsBelow(1)

		names := []string{"author", "session_id"}
		require.Equal(t, names, ask[api.ResendReceipt](&r.observed, "messages/lost/resend", "{}").LostHeaders)
		require.Empty(t, ask[api.ResendReceipt](&r.observed, "messages/kept/resend", "{}").LostHeaders)
		r.resend("corrected", correction(w, "mended"))
		w.waitCount(contract.StatusCompleted, 3)
		for _, m := range c.all()[3:] {
			require.Equal(t, "north", m.Headers.Text("region"), m.ID)
			require.Equal(t, m.ID != "lost", m.Headers.Text("author") == "an author" && m.Headers.Text("session_id") == "a session", m.ID)
		}
		require.Equal(t, "mended", string(w.logRow("corrected").Payload))
		require.Equal(t, names, ask[api.MessageDetail](&r.observed, "messages/lost", "").Timeline[1].Resend.LostHeaders)
		w.requireNotStored("a session")
	})
}

func TestWhatKafkaDropsAfterAResendIsOnItsTimeline(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	w.config.PayloadMaxBytes = new(int64(100))
	var c calls
	g := w.newGate()
	w.config.BufferRecords = 8 // so that the inbox is read one resend at a time
	r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
		if m.Attempt > 1 && m.ID == "slow" {
			return g.wait(ctx)
		}
		return refuseFirstAttempt(ctx, m)
	}))
	w.produce(record("a", "slow"), record("b", "headers", "author", "x"), valued("c", "large", strings.Repeat("x", 101)))
	w.waitCount(contract.StatusDLQ, 3)
	r.resend("slow", "")
	w.waitCalls(&c, "slow", 2)
	r.resend("headers", "")
	r.resend("large", "")
	w.removeRecordsBelow(3)
	g.open()

	w.waitStatus("headers", 2, contract.StatusCompleted)
	require.Equal(t, []string{"author"}, ask[api.MessageDetail](&r.observed, "messages/headers", "").Timeline[1].Resend.LostHeaders)
	w.eventually("the resend of a record that is gone to end", func() bool {
		return strings.Contains(ask[api.MessageDetail](&r.observed, "messages/large", "").Timeline[1].Resend.Error, "Kafka no longer holds")
	})
	require.Equal(t, 1, c.count("large"))
	require.Equal(t, contract.StatusDLQ, w.logRow("large").Status)
}

func TestAPayloadTooLargeToStoreIsResentFromKafka(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		large := "bad " + strings.Repeat("large ", 100)
		w.config.PayloadMaxBytes = new(int64(100))
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("a", "gone", large), valued("b", "kept", large))
		w.waitCount(contract.StatusDLQ, 2)
		w.removeRecordsBelow(1)
		g.mend()

		require.True(t, ask[api.MessageDetail](&r.observed, "messages/kept", "").Payload.FromKafka)
		job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend"}`)
		require.Equal(t, api.Progress{Total: 2, Published: 1, Completed: 1, Left: 1}, r.waitJobDone(job.ID))
		require.Equal(t, []string{large}, g.got())
		status, answer := r.act("gone", "resend", "")
		require.Equal(t, http.StatusConflict, status)
		require.Contains(t, answer, "Kafka no longer holds")
		w.requireNotStored("large large")
	})
}

func TestErasureWithdrawsAResendThatWaitsInTheJournal(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	w.config.BufferRecords = 8
	var c calls
	g := w.newGate()
	r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
		if m.Attempt > 1 {
			return g.wait(ctx)
		}
		return errRefused
	}))
	w.produce(record("a", "slow"), valued("b", "private", "a private matter"))
	w.waitCount(contract.StatusDLQ, 2)
	r.resend("slow", "")
	w.waitCalls(&c, "slow", 2)
	r.resend("private", "")
	r.operate("integrations/"+w.name+"/erase", `{"messageId": "private"}`)
	w.requireNotStored("a private matter")
	require.Equal(t, []string{"FAILED"}, query(w, pgx.RowTo[string], `SELECT status FROM bip_message_replay_audit WHERE message_id = 'private'`))
}

func TestAReferenceToAnObjectStoreIsNoPayload(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("a", "by-header", `{"ref": "s3://b/1"}`, "x-bip-payload-storage", "s3_object"),
			valued("b", "by-type", `{"ref": "s3://b/2"}`, "Content-Type", "application/vnd.bip.payload-reference+json; v=1"))
		for _, id := range []string{"by-header", "by-type"} {
			require.Contains(t, w.waitStatus(id, 1, contract.StatusDLQ).Error, "object store")
			status, _ := r.act(id, "resend", "")
			require.Equal(t, http.StatusConflict, status)
			r.resend(id, correction(w, "fetched "+id))
			w.waitStatus(id, 2, contract.StatusCompleted)
			r.resend(id, "")
			w.waitStatus(id, 3, contract.StatusCompleted)
		}
		require.Equal(t, []string{"fetched by-header", "fetched by-type"}, g.got())
	})
}

func TestHashColumnsFollowThePayload(t *testing.T) {
	w := newWorld(t, layout{})
	for _, table := range []string{"bip_message_log", "bip_message_attempt"} {
		w.exec(`ALTER TABLE ` + table + ` ADD payload_ref text, ADD payload_sha256 text`)
	}
	r := w.start(refuseFirstAttempt)
	w.produce(record("k", "m"))
	w.waitStatus("m", 1, contract.StatusDLQ)
	w.exec(`UPDATE bip_message_log SET payload_ref = 's3://stale'`)
	r.resend("m", correction(w, "mended"))
	w.waitStatus("m", 2, contract.StatusCompleted)

	const right = `SELECT payload_ref IS NULL AND payload_sha256 IS NOT DISTINCT FROM encode(sha256(payload_bytes), 'hex') FROM `
	require.Equal(t, []bool{true, true, true}, query(w, pgx.RowTo[bool], right+`bip_message_log UNION ALL `+right+`bip_message_attempt`))
}

func TestResendsThatParkLeaveAWaitingRecordUncommitted(t *testing.T) {
	w := newWorld(t, layout{foreign: true, input: []string{"cleanup.policy=compact"}})
	w.config.OnFailure, w.config.Brake = "hold-key", "off"
	handler := func(_ context.Context, m *adapter.Message) error {
		if m.ID == "head" || m.Attempt > 1 {
			return errRefused
		}
		return nil
	}
	r := w.start(handler)
	w.produce(append([]*kgo.Record{record("k", "head"), record("k", "pinned", "authorization", "x")}, series(3, 3)...)...)
	w.waitCount(contract.StatusCompleted, 3)
	for _, id := range []string{"m0", "m1", "m2"} {
		r.resend(id, "")
		w.waitStatus(id, 2, contract.StatusDLQ)
	}
	r.stop()

	r = w.start(handler)
	w.produce(record("x", "last"))
	w.waitStatus("last", 1, contract.StatusCompleted)
	r.stop()
	require.EqualValues(t, 1, w.committed(0))
}
