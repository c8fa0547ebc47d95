package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

// failedWorld has that many dead letters, which complete when they are resent.
func failedWorld(t *testing.T, count int) (*world, *replica, *calls) {
	w, c := newWorld(t, layout{partitions: 2}), new(calls)
	w.config.Brake = "off"
	r := w.start(c.of(refuseFirstAttempt))
	w.produce(series(count, 3)...)
	w.waitCount(contract.StatusDLQ, count)
	return w, r, c
}

func TestBulkAndSingleResendsThatRaceMakeOneAttempt(t *testing.T) {
	const count = 30
	w, a, c := failedWorld(t, count)
	b := w.start(c.of(refuseFirstAttempt))
	w.waitMembers(2)

	// With the engines paused, each single resend meets the job's either before or after its publish.
	ask[api.PauseState](&a.observed, "I/pause", "{}")
	a.waitLog("paused")
	b.waitLog("paused")
	job := ask[api.Job](&a.observed, "I/jobs", `{"action": "resend", "rate": 10, "leaveOvertaken": false}`)
	a.waitJob(job.ID, "to start", func(j api.Job) bool { return j.Published > 0 })
	var singles sync.WaitGroup
	for _, id := range query(w, pgx.RowTo[string], `SELECT message_id FROM bip_message_log WHERE status = 'DLQ' AND message_id >= 'm2'`) {
		singles.Go(func() {
			if status, answer := b.act(id, "resend", ""); status != http.StatusAccepted && status != http.StatusConflict {
				t.Error(id, status, answer)
			}
		})
	}
	singles.Wait()
	ask[api.PauseState](&a.observed, "I/resume", "{}")

	require.Equal(t, api.Progress{Total: count, Published: count, Completed: count}, a.waitJobDone(job.ID))
	w.waitCaughtUp()
	require.EqualValues(t, 2*count, w.kafka.Count(w.input))
	require.Equal(t, count, scalar[int](w, `SELECT count(*) FROM bip_message_replay_audit`))
	require.Equal(t, 2, scalar[int](w, `SELECT max(attempt) FROM bip_message_attempt`))
}

func TestAJobSurvivesACrashBetweenAuditRowAndPublish(t *testing.T) {
	const count = 30
	w, r, c := failedWorld(t, count)
	r.stop()

	// What a process leaves that dies there: a lease, pending items and REQUESTED
	// rows. It is made by a run whose records go nowhere and whose later writes are lost.
	reads := w.config.ResendTopicPattern
	w.config.ResendTopicPattern = w.kafka.Topic(1)
	w.exec(`CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER lose BEFORE UPDATE ON bip_message_replay_audit FOR EACH ROW EXECUTE FUNCTION lose();
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''crashed''; END';
		CREATE TRIGGER refuse BEFORE UPDATE ON waybill_job_item FOR EACH ROW EXECUTE FUNCTION refuse()`)
	r = w.start(c.of(refuseFirstAttempt))
	job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend"}`)
	r.waitJob(job.ID, "to be held up", func(j api.Job) bool { return j.Trouble != "" })
	r.stop()
	w.exec(`DROP FUNCTION lose, refuse CASCADE; UPDATE waybill_job SET runner = gen_random_uuid(), leased_until = now() + interval '1 second'`)
	w.exec(`UPDATE bip_message_replay_audit SET target_topic = $1, requested_at = requested_at - interval '15 seconds'`, w.input)
	require.Equal(t, 10, scalar[int](w, `SELECT count(*) FROM bip_message_replay_audit WHERE status = 'REQUESTED'`))

	w.config.ResendTopicPattern = reads
	r = w.start(c.of(refuseFirstAttempt))
	require.Equal(t, api.Progress{Total: count, Published: count, Completed: count}, r.waitJobDone(job.ID))
	require.Equal(t, count, scalar[int](w, `SELECT count(*) FROM bip_message_replay_audit`))
	requireResentInKeyOrder(t, c, count)
}

func TestACancelledJobPublishesNoMore(t *testing.T) {
	w, r, _ := failedWorld(t, 200)
	const request = `{"action": "resend", "rate": 2}`
	job := ask[api.Job](&r.observed, "I/jobs", request)
	require.Equal(t, job.ID, ask[api.Job](&r.observed, "I/jobs", request).ID, "a second click")
	r.waitJob(job.ID, "to start", func(j api.Job) bool { return j.Published > 0 })
	require.Equal(t, api.JobCancelled, ask[api.Job](&r.observed, fmt.Sprint("I/jobs/", job.ID, "/cancel"), "{}").State)
	requested := scalar[int64](w, `SELECT count(*) FROM bip_message_replay_audit`)

	w.eventually("the job to be let go", func() bool { return !scalar[bool](w, `SELECT active FROM waybill_job`) })
	require.Equal(t, api.Progress{Total: 200, Pending: 200 - requested, Published: requested, Completed: requested},
		ask[api.JobPage](&r.observed, "jobs", "").Jobs[0].Progress)
	require.Equal(t, 200+requested, w.kafka.Count(w.input))
}

func TestNothingSkippedRunsAndItsKeyIsReleased(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.OnFailure, w.config.ParkAfter = "hold-key", time.Second
	var c calls
	r := w.start(c.of(func(_ context.Context, m *adapter.Message) error {
		switch m.ID {
		case "retry":
			return adapter.RetryAfter(30*time.Minute, errDown)
		case "blocker":
			return errRefused
		}
		return nil
	}))
	w.produce(record("a", "retry"), record("a", "after-retry"), record("b", "blocker"), record("b", "unwanted"), record("b", "after-blocker"))
	r.waitCounts(api.Counts{Failed: 1, Waiting: 4})

	var why api.Diagnosis
	w.eventually("the integration to be stuck", func() bool {
		why = ask[api.Diagnosis](&r.observed, "I/stuck", "")
		return why.Health == api.HealthStuck
	})
	require.Regexp(t, `"retry" \(key "a", \S+, partition 0, offset 0\) waits for its next try.* Next try: .*the target is down`, why.Reasons)
	require.Regexp(t, `"blocker" \(key "b", \S+, partition 0, offset 2\) has failed.* behind it: 2.*the target refuses it`, why.Reasons)
	require.Equal(t, []string{"unwanted", "after-blocker"}, ask[api.MessageDetail](&r.observed, "messages/blocker", "").Queue.Behind)

	ask[api.MessageReceipt](&r.observed, "messages/retry/skip", "{}")
	w.exec(`UPDATE waybill_waiting SET due_at = now() WHERE due_at IS NOT NULL; UPDATE waybill_hold SET due_at = now()`) // its time comes
	w.waitStatus("after-retry", 1, contract.StatusCompleted)
	w.eventually("the queued message to be skipped", func() bool {
		status, _ := r.act("unwanted", "skip", "")
		return status == http.StatusOK
	})
	job := ask[api.Job](&r.observed, "I/jobs", `{"action": "skip", "filter": {"error": "REFUSES"}}`)
	require.Equal(t, api.Progress{Total: 1, Skipped: 1}, r.waitJobDone(job.ID))

	r.waitCounts(api.Counts{Completed: 2, Skipped: 3})
	require.Equal(t, []string{"retry", "after-retry"}, c.ids("a"))
	require.Equal(t, []string{"blocker", "after-blocker"}, c.ids("b"))
	require.Empty(t, ask[api.GroupPage](&r.observed, "I/groups", "").Groups)
	w.eventually("the keys to be free", func() bool { return ask[api.Diagnosis](&r.observed, "I/stuck", "").Health == api.HealthOK })
}
