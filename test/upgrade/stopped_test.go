//go:build upgrade

package upgrade

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
	"github.com/waybill-go/waybill/test/upgrade/script"
)

// TestTodayFinishesWhatAReleaseLeft stops the old version with work of every kind
// unfinished, upgrades the store, and has today's version go on.
func TestTodayFinishesWhatAReleaseLeft(t *testing.T) {
	fromEachFormat(t, []setup{
		{name: "defaults"},
		{name: "hold-key", holdKey: true},
		{name: "capture-off", holdKey: true, captureOff: true},
		{name: "encrypted", holdKey: true, encrypted: true},
		{name: "foreign", holdKey: true, foreign: true},
		{name: "contract", contractOnly: true, staysSo: true},
		{name: "contract-to-all", contractOnly: true},
	}, func(w *world, old, today version) {
		r := w.start(old, "WAYBILL_DRAIN_TIMEOUT=1s")
		first := w.leaveHistory(r)
		unfinished := []finish{w.leaveDeadLetters()}
		var history snapshot
		if !w.contractOnly {
			unfinished = append(unfinished, w.leaveRetry(), w.leaveHandoffs())
			history = w.readHistory(r)
		}
		unfinished = append(unfinished, w.leaveGapInOffsets(old))
		if !w.contractOnly {
			unfinished = append(unfinished, w.leaveResends(r))
		}
		r.stop()

		resentByOld := w.resendsInTopic()
		w.upgrade(today)
		r = w.start(today)
		history.checkAgainst(r)
		for _, finish := range slices.Backward(unfinished) {
			finish(r)
		}
		w.awaitEnd(r)
		w.checkCalls()
		w.checkForeignTopic(resentByOld)
		r.stop()

		r = w.checkOffsetReset(today)
		if !w.captureOff { // where the old version kept nothing to compare with
			w.checkConflict(r, first)
		}
		w.checkCalls()
		r.stop()
	})
}

// upgrade migrates. If that changes the schema, today's version must have refused the old one.
func (w *world) upgrade(today version) {
	if w.contractOnly {
		w.migrate(today, w.staysSo)
		w.login = w.db.Restricted(w.t)
		return
	}
	before := w.count(migrations.VersionTable)
	early, refusal := w.tryStart(today)
	if refusal == nil {
		early.stop()
	}
	w.migrate(today, false)
	if w.count(migrations.VersionTable) == before {
		require.NoError(w.t, refusal)
	} else {
		require.ErrorContains(w.t, refusal, "waybill migrate")
	}
}

// awaitEnd waits until every message has its last status, and the API counts them so.
func (w *world) awaitEnd(r *replica) {
	w.t.Helper()
	var want api.Counts
	for _, m := range w.messages {
		if m.Fate == script.Poison {
			w.await(contract.StatusDLQ, m)
			want.Skipped++
		} else {
			w.await(contract.StatusCompleted, m)
			want.Completed++
		}
	}
	w.kafka.WaitCaughtUp(w.integration, w.topic)
	assert.Equal(w.t, len(w.messages), w.count(`bip_message_log`), "journalled messages")
	if w.staysSo {
		return
	}
	testenv.Eventually(w.t, "the counts to match the journal", func() bool {
		got := r.overview()
		return got.Counts == want && got.HeldKeys == 0
	})
}

// checkOffsetReset has a new replica read the whole topic again, and returns it. Each
// record must find its own history, also where its id is derived or its payload was corrected.
func (w *world) checkOffsetReset(today version) *replica {
	var start kadm.Offsets
	for partition := range int32(partitions) {
		start.AddOffset(w.topic, partition, 0, -1)
	}
	require.NoError(w.t, w.kafka.Admin.CommitAllOffsets(w.t.Context(), w.integration, start))
	calls, deadLetters := len(w.target.all()), w.kafka.Count(w.dlq)
	r := w.start(today, script.LenientVariable+"=true")
	w.kafka.WaitCaughtUp(w.integration, w.topic)

	ids := map[int]string{}
	for _, c := range w.target.all()[calls:] {
		assert.Equal(w.t, script.Start, c.Step, "a call after the reset: %+v", c)
		ids[c.Number] = c.MessageID
	}
	for _, m := range w.messages {
		if m.Fate == script.Plain {
			assert.Equal(w.t, w.idOf(m), ids[m.Number], "the id of %+v after the reset", *m)
		}
	}
	assert.Equal(w.t, len(w.messages), w.count(`bip_message_log`), "journalled messages after the reset")
	assert.Equal(w.t, deadLetters, w.kafka.Count(w.dlq), "dead letters after the reset")
	return r
}

// checkConflict sends two records under an id that the old version completed: one
// with the same payload, encrypted anew where there are keys, and one with another.
func (w *world) checkConflict(r *replica, first *message) {
	deadLetters := int(w.kafka.Count(w.dlq))
	w.kafka.Produce(w.topic, first.record(w.value(first)))
	other := w.send(first.key, script.Plain, func(m *message) { m.id = first.id })
	w.kafka.WaitCaughtUp(w.integration, w.topic)
	require.EqualValues(w.t, deadLetters+1, w.kafka.Count(w.dlq), "dead letters, with that of the conflict")
	other.id = string(w.kafka.Read(w.dlq, deadLetters+1)[deadLetters].Key)
	require.Regexp(w.t, "^"+first.id+"~conflict-[0-9a-f]{16}$", other.id)
	w.await(contract.StatusDLQ, other)
	assert.Empty(w.t, w.target.callsOf(other, script.Start), "runs of the conflict")
	if !w.staysSo {
		found := r.search(api.Filter{MessageID: first.id})
		assert.True(w.t, slices.ContainsFunc(found, func(m api.Message) bool { return m.JournalID == other.id }), "a search found %+v", found)
	}

	r.resend(other, api.ResendRequest{})
	w.await(contract.StatusCompleted, other, first)
	assert.Equal(w.t, other.id, w.awaitCall(other, script.Confirm).MessageID)
	if !w.encrypted {
		assert.Equal(w.t, 1, w.count(`bip_message_log WHERE message_id = $1 AND payload_bytes = $2`, first.id, first.payload()))
	}
}
