package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/publish"
)

// These tests change something between a message's admission and its turn.

func TestASupersededResendDoesNotRun(t *testing.T) {
	t.Parallel()
	for _, delay := range []string{"paused", "behind a slow message", "hold-key"} {
		t.Run(delay, func(t *testing.T) {
			onBothWays(t, layout{}, func(t *testing.T, w *world) {
				if delay == "hold-key" {
					w.config.OnFailure = delay
				}
				g, slow := w.newTarget(), w.newGate()
				r := w.start(inTurn(slow.holding("slow"), g.post))
				w.produce(valued("k", "m", "bad"))
				w.waitStatus("m", 1, contract.StatusDLQ)
				if delay != "behind a slow message" {
					r.pause()
				}
				w.produce(record("k", "slow"))
				r.waitMetric(admittedSeries, 2)
				r.resend("m", correction(w, "1000"))
				r.waitMetric(admittedSeries, 3)
				r.resend("m", correction(w, "10"))
				r.waitMetric(admittedSeries, 4)
				slow.open()
				r.resume()

				require.Equal(t, "10", string(w.waitStatus("m", 3, contract.StatusCompleted).Payload))
				w.waitCount(contract.StatusCompleted, 2)
				require.ElementsMatch(t, []string{"slow", "10"}, g.got())
				w.waitNothingParked()
			})
		})
	}
}

func TestAReplacementTakesThePlaceOfTheAttemptThatFailedMeanwhile(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		w.config.OnFailure = "hold-key"
		var c calls
		g, running := w.newTarget(), w.newGate()
		r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
			if m.Attempt == 2 {
				return inTurn(running.holding("m"), g.post)(ctx, m)
			}
			return g.post(ctx, m)
		}))
		w.produce(valued("k", "m", "first"))
		w.waitStatus("m", 1, contract.StatusCompleted)
		r.resend("m", `{"correctedPayload": "bad", "redoSteps": ["post"]}`)
		w.waitCalls(&c, "m", 2)
		r.resend("m", `{"correctedPayload": "good", "redoSteps": ["post"], "supersede": true}`)
		r.waitMetric(admittedSeries, 3)
		running.open()

		w.waitStatus("m", 3, contract.StatusCompleted)
		require.Equal(t, []string{"first", "good"}, g.got())
		w.waitNothingParked()
	})
}

func TestAReplacementThatComesTooLateDoesNotComplete(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		g, running := w.newTarget(), w.newGate()
		r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
			if m.Attempt == 2 {
				return inTurn(g.post, running.holding("m"))(ctx, m)
			}
			return g.post(ctx, m)
		}))
		w.produce(valued("k", "m", "bad"))
		w.waitStatus("m", 1, contract.StatusDLQ)
		r.resend("m", correction(w, "1000"))
		w.eventually("the first correction to be delivered", func() bool { return w.ledger("m", "post") == contract.StepDelivered })
		r.resend("m", correction(w, "10"))
		running.open()
		require.Contains(t, w.waitStatus("m", 3, contract.StatusDLQ).Error, "step post was delivered with the payload that this one was to replace")

		r.resend("m", correction(w, "11"))
		w.waitStatus("m", 4, contract.StatusDLQ)
		r.resend("m", `{"redoSteps": ["post"]}`)
		w.waitStatus("m", 5, contract.StatusCompleted)
		require.Equal(t, []string{"1000", "11"}, g.got())
	})
}

func TestACorrectionOfAParkedMessageThatHasJustDeliveredDoesNotComplete(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		var snoozed atomic.Bool
		g, running := w.newTarget(), w.newGate()
		r := w.start(func(ctx context.Context, m *adapter.Message) error {
			if !snoozed.Swap(true) {
				return adapter.Snooze(time.Millisecond)
			}
			return inTurn(g.post, running.holding("m"))(ctx, m)
		})
		w.produce(valued("k", "m", "1000"))
		w.waitStatus("m", 1, contract.StatusReceived)
		w.eventually("the first payload to be delivered", func() bool { return w.ledger("m", "post") == contract.StepDelivered })
		r.resend("m", correction(w, "10"))
		running.open()
		require.Contains(t, w.waitStatus("m", 2, contract.StatusDLQ).Error, "step post was delivered with the payload that this one was to replace")

		r.resend("m", `{"redoSteps": ["post"]}`)
		w.waitStatus("m", 3, contract.StatusCompleted)
		require.Equal(t, []string{"1000", "10"}, g.got())
	})
}

func TestACorrectionsRedoIsOwedUntilItIsMade(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("k", "m", "first"))
		w.waitStatus("m", 1, contract.StatusCompleted)
		status, answer := r.act("m", "resend", `{"correctedPayload": "bad second", "redoSteps": ["Post"]}`)
		require.Equal(t, http.StatusConflict, status)
		require.Contains(t, answer, "has never called")

		r.resend("m", `{"correctedPayload": "bad second", "redoSteps": ["post"]}`)
		w.waitStatus("m", 2, contract.StatusDLQ)
		g.mend()
		for attempt := 3; attempt <= 4; attempt++ {
			r.resend("m", "")
			w.waitStatus("m", attempt, contract.StatusCompleted)
		}
		require.Equal(t, []string{"first", "bad second"}, g.got())
		require.Len(t, g.keysSeen(), 3)
	})
}

func TestASupersededRetryKeepsTheKeyForItsReplacement(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.OnFailure, w.config.BufferRecords, w.config.Brake = "hold-key", 100, "off"
	var c calls
	g, running, lag := w.newTarget(), w.newGate(), w.newGate()
	r := w.start(c.of(func(ctx context.Context, m *adapter.Message) error {
		switch {
		case string(m.Key) == "k0":
			return lag.wait(ctx)
		case m.Attempt == 2:
			return errors.Join(running.wait(ctx), errDown)
		}
		return g.post(ctx, m)
	}))
	w.produce(valued("k", "m", "bad"), valued("k", "n", "newer"))
	w.waitStatus("n", 1, contract.StatusReceived)
	r.resend("m", correction(w, "1000"))
	w.waitCalls(&c, "m", 2)
	w.produce(series(150, 1)...)
	r.resend("m", correction(w, "10"))
	running.open()
	w.waitStatus("m", 2, contract.StatusFailed)
	lag.open()

	w.waitStatus("n", 1, contract.StatusCompleted)
	require.Equal(t, []string{"10", "newer"}, g.got())
}

func TestASingleResendCanBeLeftIfItIsOvertakenByItsTurn(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		var c calls
		running := w.newGate()
		r := w.start(c.of(inTurn(running.holding("new"), refusing("old"))))
		w.produce(record("k", "old"), record("k", "new"))
		w.waitCalls(&c, "new", 1)
		r.resend("old", `{"leaveOvertaken": true}`)
		running.open()
		r.waitMetric(`waybill_messages_total{outcome="overtaken"}`, 1)
		require.Equal(t, []string{"old", "new"}, c.ids())
		require.Contains(t, ask[api.MessageDetail](&r.observed, "messages/old", "").Timeline[1].Resend.Error, "newer message")
	})
}

func TestAJobLeavesWhatIsOvertakenByItsTurn(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		const keys = 20
		w.config.Brake = "off"
		g := w.newTarget()
		r := w.start(g.post)
		for i := range keys {
			n := strconv.Itoa(i)
			w.produce(valued("k"+n, "old"+n, "bad "+n))
		}
		w.waitCount(contract.StatusDLQ, keys)
		g.mend()
		w.produce(record("k0", "new0"))
		w.waitStatus("new0", 1, contract.StatusCompleted)
		require.Equal(t, "new0", ask[api.MessageDetail](&r.observed, "messages/old0", "").OvertakenBy)

		r.pause()
		want := []string{"new0"}
		for i := 1; i < keys; i++ {
			if n := strconv.Itoa(i); i%2 == 0 {
				w.produce(record("k"+n, "new"+n))
				want = append(want, "new"+n)
			} else {
				want = append(want, "bad "+n)
			}
		}
		r.waitMetric(admittedSeries, keys+keys/2)
		job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "unthrottled": true}`)
		r.waitMetric(admittedSeries, 2*keys+keys/2-1)
		r.resume()
		require.Equal(t, api.Progress{Total: keys, Published: keys / 2, Completed: keys / 2, Left: keys / 2}, r.waitJobDone(job.ID))
		require.ElementsMatch(t, want, g.got())
		for _, item := range ask[api.JobItemPage](&r.observed, fmt.Sprint("I/jobs/", job.ID, "/items?state=left"), "").Items {
			require.Contains(t, item.Note, `newer message of its key has completed: "new`+item.JournalID[len("old"):])
		}

		job = ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "unthrottled": true, "leaveOvertaken": false}`)
		require.EqualValues(t, keys/2, r.waitJobDone(job.ID).Completed)
	})
}

func TestANewerMessageEndsAJobsRunOnItsKey(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		w.config.Brake = "off"
		var c calls
		r := w.start(c.of(refusing("m0", "m1", "m2", "m3")))
		w.produce(series(4, 1)...)
		w.waitCount(contract.StatusDLQ, 4)
		r.pause()
		job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "filter": {"id": "m0"}}`)
		r.waitMetric(admittedSeries, 5)
		w.produce(record("k0", "newer"))
		r.waitMetric(admittedSeries, 6)
		rest := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend"}`)
		r.waitMetric(admittedSeries, 9)
		r.resume()

		require.EqualValues(t, 1, r.waitJobDone(job.ID).Completed)
		require.EqualValues(t, 4, r.waitJobDone(rest.ID).Left)
		require.Equal(t, []string{"m0", "newer"}, c.ids()[4:])
	})
}

func TestIdempotencyKeysChangeOnlyWithTheRequest(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("k", "m", "bad"))
		w.waitStatus("m", 1, contract.StatusDLQ)
		for i, c := range []struct {
			body   string
			status contract.Status
		}{
			{"", contract.StatusDLQ},
			{correction(w, "bad"), contract.StatusDLQ},
			{correction(w, "bad too"), contract.StatusDLQ},
			{"", contract.StatusDLQ},
			{correction(w, "good"), contract.StatusCompleted},
			{`{"redoSteps": ["post"]}`, contract.StatusCompleted},
			{`{"redoSteps": ["post"], "newRequest": true}`, contract.StatusCompleted},
			{`{"redoSteps": ["post"]}`, contract.StatusCompleted},
		} {
			if i == 3 {
				r.stop()
				r = w.start(g.post)
			}
			r.resend("m", c.body)
			w.waitStatus("m", i+2, c.status)
		}
		require.Equal(t, []string{
			"m:post", "m:post", "m:post", "m:post~attempt-4", "m:post~attempt-4", "m:post~attempt-6", "m:post~attempt-6",
			"m:post~attempt-8", "m:post~attempt-8",
		}, g.keysSeen())
		require.Equal(t, []string{"good", "good"}, g.got())
		require.Equal(t, "m:post", scalar[string](w, `SELECT idempotency_key FROM bip_step_outcome`))

		for body, want := range map[string]int{`{"newRequest": true}`: http.StatusBadRequest, correction(w, "unsent"): http.StatusConflict} {
			status, answer := r.act("m", "resend", body)
			require.Equal(t, want, status, answer)
			require.Contains(t, answer, "redoSteps")
		}
	})
}

func TestANewRequestPublishesUnderANewID(t *testing.T) {
	w := newWorld(t, layout{})
	out, redone := w.kafka.Topic(1), make(chan bool, 3)
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if err := m.Publish(ctx, "tell", publish.Event{Topic: out, Payload: m.Payload}); err != nil {
			return err
		}
		return m.Step(ctx, "note", "memory", func(_ context.Context, s adapter.Step) error { redone <- s.Redo; return nil })
	})
	w.produce(record("k", "m"))
	for i, body := range []string{`{"redoSteps": ["tell", "note"]}`, `{"redoSteps": ["tell"], "newRequest": true}`} {
		w.waitStatus("m", i+1, contract.StatusCompleted)
		r.resend("m", body)
	}
	var ids []string
	for _, published := range w.kafka.Read(out, 3) {
		ids = append(ids, headersOf(published).Text(contract.HeaderMessageID))
	}
	require.Equal(t, ids[0], ids[1])
	require.NotEqual(t, ids[0], ids[2])
	require.Equal(t, []bool{false, true}, []bool{<-redone, <-redone})
}

func TestARedeliveryDoesNotUndoACorrection(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		g := w.newTarget()
		r := w.start(g.post)
		w.produce(valued("k", "m", "bad"))
		w.waitStatus("m", 1, contract.StatusDLQ)
		r.resend("m", correction(w, "good"))
		w.waitStatus("m", 2, contract.StatusCompleted)
		r.stop()

		w.resetOffset(0)
		w.start(g.post)
		w.waitCaughtUp()
		require.Equal(t, contract.StatusDLQ, w.attempts("m")[0].Status, "no target got its payload")
		require.Equal(t, []string{"good"}, g.got())
	})
}
