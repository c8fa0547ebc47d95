package replay

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/counts"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
	"github.com/waybill-go/waybill/journal/retention"
)

const (
	// restBetweenRounds is the pause of a duty that has caught up.
	restBetweenRounds = 2 * time.Second
	// sweepEvery is how often the whole log is walked for payloads that the
	// regular walks had to leave: those that waited, or had another retention.
	sweepEvery = 6 * time.Hour
)

// Maintain does the background duties until ctx ends.
//
// Every caller runs bulk jobs and keeps the counts and failure groups up to date;
// the store gives each piece of that work to one of them at a time.
//
// Only while leads returns true does it finish resends that a crash interrupted,
// and remove expired payloads. That should be on one replica at a time; an
// overlap can at worst publish an interrupted resend twice under one attempt number.
//
// A Service of all integrations ignores leads. It finishes the resends of those
// that have no live replica, and removes no payloads.
func (s *Service) Maintain(ctx context.Context, leads func() bool) {
	var duties sync.WaitGroup
	defer duties.Wait()
	if !s.servesAll() {
		duties.Go(func() {
			s.repeat(ctx, leads, "remove expired payloads", restBetweenRounds, (&expirer{Service: s}).round)
		})
		s.tend(ctx, leads)
		return
	}
	tended := map[string]bool{}
	s.repeat(ctx, always, "find integrations", restBetweenRounds, func(ctx context.Context) (bool, error) {
		names, err := query.IntegrationNames(ctx, s.db)
		for _, name := range names {
			if tended[name] {
				continue
			}
			one, err := s.For(ctx, name)
			if err != nil {
				return true, err
			}
			tended[name] = true
			duties.Go(func() { one.repeat(ctx, s.hasOperations, "measure the lag", 10*time.Second, one.measureLag) })
			duties.Go(func() {
				one.tend(ctx, func() bool {
					presence, err := query.ReadPresence(ctx, s.db, name)
					return err == nil && !presence.Live
				})
			})
		}
		return true, err
	})
}

func always() bool { return true }

// tend does the duties that replicas and a console share.
func (s *Service) tend(ctx context.Context, leads func() bool) {
	var duties sync.WaitGroup
	defer duties.Wait()
	name := s.config.Integration
	duties.Go(func() { s.runJobs(ctx) })
	duties.Go(func() {
		s.repeat(ctx, s.hasOperations, "count messages", time.Second, func(ctx context.Context) (bool, error) {
			return counts.Advance(ctx, s.db, name)
		})
	})
	duties.Go(func() {
		s.repeat(ctx, s.hasOperations, "check the counts", time.Second, func(ctx context.Context) (bool, error) {
			checked, err := counts.Check(ctx, s.db, name)
			if checked && err == nil {
				err = errors.Join(s.eraseAgain(ctx), recovery.RemoveOldBulkJobs(ctx, s.db, name))
			}
			return true, err
		})
	})
	s.repeat(ctx, leads, "finish interrupted resends", restBetweenRounds, (&finisher{Service: s}).round)
}

// repeat runs a duty's rounds. One that is behind rests four times as long as it
// worked, so it never takes more than a fifth of a connection.
func (s *Service) repeat(ctx context.Context, leads func() bool, duty string, every time.Duration, round func(context.Context) (caughtUp bool, err error)) {
	failing := false
	for rest := time.Duration(0); backoff.Sleep(ctx, rest) == nil; {
		if rest = every; !s.db.Checked() || !leads() {
			continue
		}
		start := time.Now()
		caughtUp, err := round(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.WarnContext(ctx, "a background duty failed, and will be tried again", "duty", duty, "error", err)
		}
		if failing = err != nil; !failing && !caughtUp {
			rest = 4 * time.Since(start)
		}
	}
}

// advance moves each walk on by one stretch. A walk whose stretch fails stays
// where it is.
func advance(walks []journal.Walk, stretch func(journal.Walk) (journal.Walk, error)) (caughtUp bool, _ error) {
	caughtUp = true
	for i, walk := range walks {
		next, err := stretch(walk)
		if err != nil {
			return false, err
		}
		walks[i], caughtUp = next, caughtUp && next.CaughtUp
	}
	return caughtUp, nil
}

// expirer removes expired payloads. A payload expires one retention after its
// first receipt, or at most two if it was resent (PAY-4), so a walk follows at
// each distance. A third sweeps the whole log now and then.
type expirer struct {
	*Service
	walks   []journal.Walk
	sweptAt time.Time
}

func (e *expirer) round(ctx context.Context) (bool, error) {
	const century = 100 * 365 * 24 * time.Hour // twice that still fits a Duration
	keep := min(e.config.Payloads.Retention, century)
	if e.walks == nil {
		now, err := e.db.Now(ctx)
		if err != nil {
			return false, err
		}
		// The margins allow for commits in progress, and for a replica's clock.
		for _, lag := range []time.Duration{keep + 2*time.Second, 2*keep + time.Minute} {
			e.walks = append(e.walks, journal.Walk{After: now.Add(-lag), Lag: lag})
		}
	}
	const regular = 2
	if len(e.walks) == regular && time.Since(e.sweptAt) > sweepEvery {
		e.walks = append(e.walks, journal.Walk{})
	}
	start := time.Now()
	caughtUp, err := advance(e.walks, func(walk journal.Walk) (journal.Walk, error) {
		removed, next, err := retention.RemoveExpired(ctx, e.db, e.config.Integration, keep, walk)
		if err == nil && removed > 0 {
			e.log.DebugContext(ctx, "removed expired payloads", "rows", removed)
		}
		return next, err
	})
	if len(e.walks) > regular && e.walks[regular].CaughtUp {
		e.walks, e.sweptAt = e.walks[:regular], time.Now()
	}
	// A sweep is in no hurry, and must not slow a consumer that has just started.
	if len(e.walks) > regular && e.walks[0].CaughtUp && e.walks[1].CaughtUp {
		_ = backoff.Sleep(ctx, 4*time.Since(start)) // the caller sees an ended ctx
	}
	return caughtUp, err
}
