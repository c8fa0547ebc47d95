// Package prune removes history that nothing needs any more. It is the only
// part of Waybill that deletes from the contract's tables, so it has a login of
// its own. docs/retention.md describes what stays.
//
// Each batch is a transaction, so a run can be stopped and repeated at any point.
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
	"github.com/waybill-go/waybill/journal/retention"
)

// Pruner holds what is the same for every integration of a run.
type Pruner struct {
	DB    *journal.DB
	Kafka *kadm.Client
	// OlderThan is how long ago a message must have last changed.
	OlderThan time.Duration
	// Retired says that the integration will not run again: its topics may be
	// gone, and it is forgotten once it has no messages.
	Retired bool
	// Topics are input topics that the journal does not know: those of other adapters.
	Topics []string
	DryRun bool
	// Identity is who the audit names.
	Identity string
}

// Report is what was done to one integration, or would be.
type Report struct {
	Integration string `json:"integration"`
	// Messages counts the old messages by their fate.
	Messages map[retention.Fate]int64 `json:"messages"`
	// ExpiredPayloads counts the rows that lost their payload.
	ExpiredPayloads int `json:"expiredPayloads"`
	// Records counts the rows of old jobs, audit entries, and ids that were read but never journalled.
	Records   int64 `json:"records"`
	Forgotten bool  `json:"forgotten"`
	// Trouble says why messages that might have gone were kept.
	Trouble string `json:"trouble,omitempty"`
}

// Prune prunes one integration. With an error, the report says how far it came.
func (p *Pruner) Prune(ctx context.Context, integration string) (Report, error) {
	r := Report{Integration: integration, Messages: map[retention.Fate]int64{}}
	throttle := newThrottle(ctx)
	// Payloads go first: their expiry does not depend on what Kafka says.
	err := p.removePayloads(ctx, &r, throttle)
	if err == nil {
		err = p.removeHistory(ctx, &r, throttle)
	}
	if p.DryRun {
		return r, err
	}
	return r, cmp.Or(err, p.audit(context.WithoutCancel(ctx), r))
}

func (p *Pruner) removeHistory(ctx context.Context, r *Report, throttle func() error) error {
	plan, trouble, err := p.plan(ctx, r.Integration)
	if err != nil {
		return err
	}
	if err := p.removeMessages(ctx, plan, r, throttle); err != nil {
		return err
	}
	if r.Messages[retention.FateInKafka] > 0 {
		r.Trouble = trouble
	}
	r.Records, err = retention.PruneRecords(ctx, p.DB, plan, throttle)
	if err != nil {
		return err
	}
	if err := p.removeClaims(ctx, plan, r, throttle); err != nil || !p.Retired || p.DryRun {
		return err
	}
	r.Forgotten, err = retention.RemoveIntegration(ctx, p.DB, r.Integration)
	return err
}

// retiredAfter is how long a retired integration must have been idle.
const retiredAfter = 24 * time.Hour

func (p *Pruner) plan(ctx context.Context, integration string) (plan retention.Pruning, trouble string, _ error) {
	now, err := p.DB.Now(ctx)
	if err != nil {
		return plan, "", err
	}
	if p.Retired {
		if active, err := retention.LastActive(ctx, p.DB, integration); err != nil || now.Sub(active) < retiredAfter {
			return plan, "", cmp.Or(err, fmt.Errorf("it was active at %s, and counts as retired only after a day without activity",
				active.UTC().Format(time.RFC3339)))
		}
	}
	footprint, err := retention.ReadFootprint(ctx, p.DB, integration)
	if err != nil {
		return plan, "", err
	}
	if footprint.ActiveBulkJob {
		return plan, "", errors.New("it has a bulk job under way: wait for that, or cancel it")
	}
	plan = retention.Pruning{Integration: integration, Before: now.Add(-p.OlderThan), DryRun: p.DryRun}
	trouble, err = p.readKafkaBounds(ctx, &plan, footprint, now)
	return plan, trouble, err
}

// newThrottle returns a function that sleeps for as long as the work since its last call took. Pruning
// thus uses the database for at most half of the time.
func newThrottle(ctx context.Context) func() error {
	since := time.Now()
	return func() error {
		defer func() { since = time.Now() }()
		return backoff.Sleep(ctx, time.Since(since))
	}
}

func (p *Pruner) removeMessages(ctx context.Context, plan retention.Pruning, r *Report, throttle func() error) error {
	for cursor := (retention.PruneCursor{}); !cursor.Done; {
		fates, next, err := retention.PruneMessages(ctx, p.DB, plan, cursor)
		if err != nil {
			return err
		}
		for fate, count := range fates {
			r.Messages[fate] += count
		}
		cursor = next
		if throttle() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (p *Pruner) removeClaims(ctx context.Context, plan retention.Pruning, r *Report, throttle func() error) error {
	for after := model.ID(""); ; {
		count, next, err := retention.PruneClaims(ctx, p.DB, plan, after)
		if err != nil {
			return err
		}
		r.Records += count
		if next == "" {
			return nil
		}
		if err := throttle(); err != nil {
			return err
		}
		after = next
	}
}

// removePayloads removes expired payloads. A running replica does so too, but a stopped integration
// has none.
func (p *Pruner) removePayloads(ctx context.Context, r *Report, throttle func() error) (err error) {
	for walk := (journal.Walk{}); !walk.CaughtUp && err == nil; {
		var count int
		if p.DryRun {
			count, walk, err = retention.CountExpired(ctx, p.DB, r.Integration, walk)
		} else {
			count, walk, err = retention.RemoveExpired(ctx, p.DB, r.Integration, p.OlderThan, walk)
		}
		r.ExpiredPayloads += count
		err = cmp.Or(err, throttle())
	}
	return err
}

func (p *Pruner) audit(ctx context.Context, r Report) error {
	removed := r.Messages[retention.FateRemoved]
	if removed == 0 && r.Records == 0 && r.ExpiredPayloads == 0 && !r.Forgotten {
		return nil
	}
	reason := fmt.Sprintf("Older than %s. Messages: %d. Job and audit rows: %d. Expired payloads: %d.",
		p.OlderThan, removed, r.Records, r.ExpiredPayloads)
	return p.DB.Change(ctx, r.Integration, func(c *journal.Change) error {
		return recovery.Audit(c, []recovery.Action{{Kind: recovery.ActionPrune, Identity: p.Identity, Reason: reason}})
	})
}
