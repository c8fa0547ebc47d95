package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/bench/bigjournal"
)

func init() { register(section{"big", "A journal of 5 million messages", measureBigJournal}) }

// withBigJournal lends the big journal, and the number of its messages.
func (r *rig) withBigJournal(ctx context.Context, use func(s *store, messages int) error) error {
	messages := r.scaled(bigjournal.Messages)
	server, err := bigjournal.Open(ctx, messages)
	if err != nil {
		return err
	}
	s, err := openStore(ctx, server, bigjournal.Database)
	if err == nil {
		s.full = true
		if err = s.count(ctx); err == nil {
			err = use(s, messages)
		}
		s.close()
	}
	return errors.Join(err, server.Close())
}

func measureBigJournal(ctx context.Context, r *rig, row *row) error {
	const drain, resend, byTag = "Workload A", "Resend", "Search by tag"
	return r.withBigJournal(ctx, func(s *store, messages int) error {
		before, err := s.scannedRows(ctx)
		if err != nil {
			return err
		}
		r.race(ctx,
			entry{drain, perSecond, func(ctx context.Context) (sample, error) { return r.drainInto(ctx, s) }},
			entry{resend, "ms p99", func(ctx context.Context) (sample, error) { return r.resends(ctx, s, messages) }},
			entry{byTag, "ms p99", func(ctx context.Context) (sample, error) { return r.tagSearches(ctx, s, messages) }})
		row.atMost("Search by tag, ms p99", row.median(byTag), 200)
		after, err := s.scannedRows(ctx)
		if err == nil {
			row.atMost("Journal rows read by table scans", float64(after-before), 0)
		}
		return err
	})
}

// drainInto uses new ids each time, which the indexes have no room left over for.
func (r *rig) drainInto(ctx context.Context, s *store) (sample, error) {
	fresh := smallBacklog
	fresh.records = fresh.records * 2 / 3
	fresh.keep = false
	t, err := r.newBacklog(ctx, fresh)
	if err != nil {
		return sample{}, err
	}
	result, err := r.trial(ctx, waybill, load{topic: t, store: s})
	return result, errors.Join(err, s.reset(ctx, t))
}

// resends times the resend of random old messages, one after another. They had
// completed, so that the journal keeps its failures for other benchmarks.
func (r *rig) resends(ctx context.Context, s *store, messages int) (sample, error) {
	t, err := r.newTopic(ctx, 0)
	if err != nil {
		return sample{}, err
	}
	var times []float64
	err = r.with(ctx, waybill, &load{topic: t, store: s}, func(c *running) error {
		err := c.awaitReady(ctx)
		for resent := map[int]bool{}; err == nil && len(times) < r.scaled(200); {
			if n := 1 + rand.IntN(messages); !bigjournal.Failed(n) && !resent[n] {
				began := time.Now()
				err = c.request(ctx, http.MethodPost, "/admin/messages/"+bigjournal.ID(n)+"/resend")
				times = append(times, milliseconds(time.Since(began)))
				resent[n] = true
			}
		}
		return errors.Join(err, s.awaitResends(ctx, t))
	})
	if err != nil {
		return sample{}, err
	}
	return sample{Value: percentile(times, 99)}, nil
}

// tagSearches times the search for random orders, and for a tag that a fifth of the messages have.
func (r *rig) tagSearches(ctx context.Context, s *store, messages int) (sample, error) {
	var times []float64
	err := r.withConsole(ctx, s, func(c *consoleTab) error {
		for i := range max(20, r.scaled(200)) {
			n := 1 + rand.IntN(messages)
			query := []string{"tag=order%3D" + bigjournal.Order(n), "q=" + bigjournal.Order(n), "tag=region%3Dregion-1"}[i%3]
			var found api.MessagePage
			began := time.Now()
			if err := c.callJSON(ctx, "/admin/messages?"+query, "", &found); err != nil {
				return err
			}
			times = append(times, milliseconds(time.Since(began)))
			if len(found.Messages) == 0 {
				return fmt.Errorf("the search for %s found nothing", query)
			}
		}
		return nil
	})
	if err != nil {
		return sample{}, err
	}
	return sample{Value: percentile(times, 99)}, nil
}

// awaitResends waits until every resend to the topic has completed as its own attempt.
func (s *store) awaitResends(ctx context.Context, t *topic) error {
	return await(ctx, "the resends to complete", func() (done bool, err error) {
		err = s.pool.QueryRow(ctx, `
			SELECT NOT EXISTS (SELECT FROM bip_message_replay_audit r WHERE target_topic = $1 AND NOT EXISTS (
				SELECT FROM bip_message_attempt a WHERE (a.message_id, attempt, a.status) = (r.message_id, replay_attempt, 'COMPLETED')))`,
			t.name).Scan(&done)
		return done, err
	})
}

// scannedRows counts what sequential scans have read of the full tables. It
// waits for the contestants' backends to end, which is when they report last.
func (s *store) scannedRows(ctx context.Context) (rows int64, err error) {
	err = await(ctx, "the contestants' connections to end", func() (quiet bool, err error) {
		err = s.pool.QueryRow(ctx, `
			SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name <> 'harness'),
				sum(seq_tup_read) FROM pg_stat_user_tables
			WHERE relname IN ('bip_message_log', 'bip_message_attempt', 'waybill_message', 'waybill_tag')`).Scan(&quiet, &rows)
		return quiet, err
	})
	return rows, err
}
