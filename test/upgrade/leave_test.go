//go:build upgrade

package upgrade

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/test/upgrade/script"
)

// finish has today's version end what the old one left.
type finish func(today *replica)

// sendWithoutID gives the record an id after all where it is encrypted, which needs one.
func (w *world) sendWithoutID(key string, fate script.Fate) *message {
	if w.encrypted {
		return w.send(key, fate)
	}
	return w.send(key, fate, withoutID)
}

// sendFailure returns a message that has been dead-lettered.
func (w *world) sendFailure(key string, fate script.Fate, changes ...func(*message)) *message {
	w.t.Helper()
	m := w.send(key, fate, changes...)
	w.await(contract.StatusDLQ, m)
	return m
}

// sendBehind sends three messages to a key, and waits until they are journalled: as
// queued if the key is held. The second is queued by position.
func (w *world) sendBehind(key string, held bool) {
	w.t.Helper()
	w.send(key, script.Plain)
	w.send(key, script.Plain, withCredential)
	last := w.send(key, script.Plain)
	if held {
		w.await(contract.StatusReceived, last)
	} else {
		w.await(contract.StatusCompleted, last)
	}
}

// correct resends a message with another payload.
func (w *world) correct(r *replica, m *message) {
	w.t.Helper()
	corrected := *m
	corrected.Note = "corrected"
	r.resend(m, api.ResendRequest{CorrectedPayloadBase64: corrected.payload()})
}

func (w *world) checkCorrected(m *message) {
	w.t.Helper()
	assert.Equal(w.t, "corrected", w.awaitCall(m, script.Confirm).Note)
}

// leaveHistory has the old version end messages in each way, and returns one that completed.
func (w *world) leaveHistory(old *replica) *message {
	first, derived := w.send("completed", script.Plain), w.sendWithoutID("derived", script.Plain)
	resent := w.sendFailure("resent", script.Mended)
	old.resend(resent, api.ResendRequest{})
	w.await(contract.StatusCompleted, first, derived, resent)
	if w.contractOnly {
		return first
	}
	corrected := w.sendFailure("corrected", script.Mended)
	w.correct(old, corrected)
	w.await(contract.StatusCompleted, corrected)
	skipped := w.sendFailure("skipped", script.Poison)
	must(old.api.Comment(w.t.Context(), w.integration, skipped.id, api.CommentRequest{Text: "nothing mends this"}))(old)
	old.skip(skipped)
	return first
}

// leaveDeadLetters leaves failures with later messages of their keys, which under
// hold-key are queued. Each failure has the stored result of a step.
func (w *world) leaveDeadLetters() finish {
	resent := []*message{w.sendFailure("failed", script.Mended), w.sendWithoutID("failed-derived", script.Mended)}
	if w.holdKey {
		resent = append(resent, w.sendFailure("failed-by-position", script.Mended, withCredential))
	}
	for _, m := range resent {
		w.await(contract.StatusDLQ, m)
		w.sendWithoutID(m.key, script.Plain)
		w.sendBehind(m.key, w.holdKey)
	}
	var skipped *message
	if !w.staysSo {
		skipped = w.sendFailure("poison", script.Poison)
		w.sendBehind(skipped.key, w.holdKey)
	}
	return func(today *replica) {
		way := api.ThroughKafka
		if w.foreign {
			way = api.ThroughJournal
		}
		for _, m := range resent {
			w.send(m.key, script.Plain)
			assert.Equal(w.t, way, today.resend(m, api.ResendRequest{}).Through, "the way of a resend")
		}
		if skipped != nil {
			today.skip(skipped)
		}
	}
}

// leaveRetry parks a retry, which succeeds only if its first try is still counted.
func (w *world) leaveRetry() finish {
	parked := w.send("parked", script.ParkedLong)
	w.await(contract.StatusReceived, parked)
	w.sendBehind(parked.key, true)
	return func(today *replica) {
		assert.Len(w.t, w.target.callsOf(parked, script.Start), 1, "runs of a retry that is not due")
		assert.Equal(w.t, 1, must(today.api.Drain(w.t.Context(), w.integration, "", nobody))(today).RetriesDue)
	}
}

// leaveHandoffs leaves two open, of which one waits by position.
func (w *world) leaveHandoffs() finish {
	open := []*message{w.send("handoff", script.HandedOff), w.send("handoff-by-position", script.HandedOff, withCredential)}
	for _, m := range open {
		w.await(contract.StatusReceived, m)
		w.sendBehind(m.key, true)
	}
	return func(today *replica) {
		for _, m := range open {
			must(today.api.CompleteHandoff(w.t.Context(), w.integration, m.id, nobody))(today)
		}
	}
}

// leaveGapInOffsets stalls one record, and finishes later ones of its partition. They
// lie beyond the commit, and their handlers must not run again.
func (w *world) leaveGapInOffsets(old version) finish {
	stalled := w.add("stalled", script.Plain, func(m *message) { m.StallsIn = old.name })
	gap := stalled.record(w.value(stalled))
	w.kafka.Produce(w.topic, gap)
	var beyond []*message
	for i := range 5 {
		m := w.add(fmt.Sprint("beyond-", i), script.Plain)
		w.kafka.ProduceTo(w.topic, gap.Partition, m.record(w.value(m)))
		beyond = append(beyond, m)
	}
	w.await(contract.StatusCompleted, beyond...)
	testenv.Eventually(w.t, "the commit before the stalled record", func() bool {
		commits, err := w.kafka.Admin.FetchOffsets(w.t.Context(), w.integration)
		require.NoError(w.t, err)
		commit := commits[w.topic][gap.Partition]
		checkpoint, ours := offsets.ParseMetadata(commit.At, commit.Metadata)
		// With Waybill's own tables, the finished offsets are kept there.
		return ours && commit.At == gap.Offset && (!w.contractOnly || checkpoint.Covers(gap.Offset+int64(len(beyond))))
	})
	return func(*replica) {
		w.await(contract.StatusCompleted, stalled)
		w.kafka.WaitCaughtUp(w.integration, w.topic)
		for _, m := range beyond {
			assert.Len(w.t, w.target.callsOf(m, script.Start), 1, "runs of a message that had finished beyond the commit")
		}
	}
}

// leaveResends leaves the integration paused, with a bulk job under way and two single
// resends in flight. Where keys move on, the job's messages are overtaken, and it was
// told to send those too.
func (w *world) leaveResends(old *replica) finish {
	const size, rate = 24, 3
	plain, corrected := w.sendFailure("in-flight", script.Mended), w.sendFailure("in-flight-corrected", script.Mended)
	var failed []*message
	for i := range size {
		failed = append(failed, w.send(fmt.Sprint("bulk-", i), script.MendedInBulk))
	}
	w.await(contract.StatusDLQ, failed...)
	w.sendBehind(failed[0].key, w.holdKey)
	w.sendBehind(failed[size-1].key, w.holdKey)
	request := api.BulkRequest{
		Action: api.BulkResend, Filter: api.Filter{Error: string(script.MendedInBulk)}, Rate: rate, LeaveOvertaken: new(false),
	}
	testenv.Eventually(w.t, "a preview of the whole job", func() bool {
		return must(old.api.Preview(w.t.Context(), w.integration, request))(old).Eligible == size
	})
	job := must(old.api.StartJob(w.t.Context(), w.integration, request, nobody))(old).ID
	testenv.Eventually(w.t, "the job to begin", func() bool { return old.job(job).Published > 0 })

	must(old.api.Pause(w.t.Context(), w.integration, nobody))(old)
	testenv.Eventually(w.t, "the replica to pause", func() bool {
		return strings.Contains(must(old.page(w.t.Context(), "/metrics"))(old), "\nwaybill_paused 1\n")
	})
	old.resend(plain, api.ResendRequest{})
	w.correct(old, corrected)
	return func(today *replica) {
		require.True(w.t, today.overview().Paused)
		must(today.api.Resume(w.t.Context(), w.integration, nobody))(today)
		assert.Equal(w.t, today.name, w.awaitCall(plain, script.Confirm).Version)
		w.checkCorrected(corrected)
		testenv.Eventually(w.t, "the job to end", func() bool { return today.job(job).State.Ended() })
		assert.Equal(w.t, api.Progress{Total: size, Published: size, Completed: size}, today.job(job).Progress, "the job that the old version began")
		assert.Positive(w.t, w.count(`bip_message_replay_audit WHERE requested_at > $1`, today.started), "resends that were left to today's version")
	}
}
