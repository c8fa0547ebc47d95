package alert

import (
	"context"
	"slices"
	"time"

	"github.com/waybill-go/waybill/journal"
)

// maxGroups bounds a tally. Later causes are only counted.
const maxGroups = 100

// tally is the events of one kind that have not been told yet.
type tally struct {
	throttle
	since  time.Time
	total  int64
	groups []*group
}

type group struct {
	cause, exampleID string
	count            int64
}

func (t *tally) count(events int64) {
	if t.total == 0 {
		t.since = time.Now()
	}
	t.total += events
}

func (t *tally) add(e event) {
	t.count(1)
	cause := journal.Cause(e.reason)
	if i := slices.IndexFunc(t.groups, func(g *group) bool { return g.cause == cause }); i >= 0 {
		t.groups[i].count++
	} else if len(t.groups) < maxGroups {
		t.groups = append(t.groups, &group{cause, e.messageID, 1})
	}
}

// brakeStory is what the brake has done since it was last told of.
type brakeStory struct {
	throttle
	// since is zero while it is released.
	since time.Time
	cause string
	// engagements counts those not told yet, and toldEngaged is what the last alert said.
	engagements int
	toldEngaged bool
}

func (b *brakeStory) observe(since time.Time, cause string) {
	if !since.IsZero() {
		b.cause = cause
		if !since.Equal(b.since) {
			b.engagements++
		}
	}
	b.since = since
}

// overdueStory tells of each overdue handoff once.
type overdueStory struct {
	throttle
	lookedAt  time.Time
	all, told []string
}

func (n *Notifier) lookForOverdue(ctx context.Context, watch Watch, now time.Time) {
	if now.Sub(n.overdue.lookedAt) < min(n.settings.Interval, time.Minute) {
		return
	}
	n.overdue.lookedAt = now
	ctx, cancel := context.WithTimeout(ctx, longestTick)
	defer cancel()
	if ids, err := watch.Overdue(ctx); err == nil { // the engine reports a store that is down
		n.overdue.all = ids
	}
}
