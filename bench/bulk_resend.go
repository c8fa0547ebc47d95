package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/api"
)

// timeBulkResends resends a group in three jobs. The same process consumes the
// resends: meanwhile, or if paused, once each job has published them.
func (c *running) timeBulkResends(ctx context.Context, row *row, group api.Group, paused bool) error {
	const jobs = 3
	name := "Bulk resend, published while consuming"
	if paused {
		name = "Bulk resend, published while paused"
	}
	part := group.LastAt.Add(time.Second).Sub(group.FirstAt) / jobs
	for i := range time.Duration(jobs) {
		since := group.FirstAt.Add(i * part)
		request := api.BulkRequest{Action: api.BulkResend, Unthrottled: true, Filter: api.Filter{Group: group.ID, Since: since, Until: since.Add(part)}}
		times, err := c.timeJob(ctx, request, paused)
		if err != nil {
			return err
		}
		row.add(name, perSecond, sample{Value: times.messages / times.published.Seconds()})
		if !paused {
			row.add("Bulk resend, completed", perSecond, sample{Value: times.messages / times.completed.Seconds()})
			row.add("Its exact preview", "ms", sample{Value: milliseconds(times.preview)})
		}
	}
	row.atLeast(name, row.median(name), 5000)
	return nil
}

// jobTimes has a job's times from its request, and that of its preview.
type jobTimes struct {
	messages                      float64
	preview, published, completed time.Duration
}

func (c *running) timeJob(ctx context.Context, request api.BulkRequest, paused bool) (times jobTimes, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return times, err
	}
	var preview api.Preview
	var job api.Job
	var began time.Time
	post := func(path, body string, answer any) func() error {
		return func() error { began = time.Now(); return c.ask(ctx, integrationPath+path, body, answer) }
	}
	ifPaused := func(path string) func() error {
		return func() error {
			if !paused {
				return nil
			}
			return c.ask(ctx, integrationPath+path, "{}", new(api.PauseState))
		}
	}
	until := func(what string, took *time.Duration, done func() bool) func() error {
		return func() error {
			return await(ctx, what, func() (bool, error) {
				err := errors.Join(sleep(ctx, 80*time.Millisecond), c.ask(ctx, fmt.Sprint(integrationPath, "/jobs/", job.ID), "", &job))
				*took = time.Since(began)
				return done(), err
			})
		}
	}
	for _, step := range []func() error{
		ifPaused("/pause"),
		post("/jobs/preview", string(body), &preview),
		func() error { times.preview = time.Since(began); return nil },
		post("/jobs", string(body), &job),
		until("the job to publish", &times.published, func() bool { return job.State != api.JobPreparing && job.Pending == 0 }),
		ifPaused("/resume"),
		until("the job to end", &times.completed, func() bool { return job.State.Ended() }),
	} {
		if err := step(); err != nil {
			return times, err
		}
	}
	if times.messages = float64(job.Completed); job.Completed != preview.Eligible || job.Completed == 0 {
		return times, fmt.Errorf("the job completed %d messages, and its preview promised %d", job.Completed, preview.Eligible)
	}
	return times, nil
}

// undoResends gives the journal its failures back.
func (s *store) undoResends(ctx context.Context, t *topic) error {
	_, err := s.pool.Exec(ctx, `
		WITH resent AS (DELETE FROM bip_message_replay_audit WHERE target_topic = $1 RETURNING message_id),
		attempts AS (DELETE FROM bip_message_attempt WHERE message_id IN (TABLE resent) AND attempt > 1),
		actions AS (DELETE FROM waybill_action WHERE message_id IN (TABLE resent)),
		jobs AS (DELETE FROM waybill_job), items AS (DELETE FROM waybill_job_item),
		recount AS (UPDATE waybill_tally SET check_due_at = now())
		UPDATE bip_message_log l SET (status, error, last_attempt, updated_at) =
			(SELECT status, error, 1, occurred_at FROM bip_message_attempt a WHERE (a.message_id, attempt) = (l.message_id, 1))
		WHERE message_id IN (TABLE resent)`, t.name)
	if err == nil {
		_, err = s.pool.Exec(ctx, `VACUUM bip_message_log, bip_message_attempt, bip_message_replay_audit, waybill_action, waybill_job_item`)
	}
	return err
}
