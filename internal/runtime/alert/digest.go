package alert

import (
	"context"
	"slices"
	"time"

	"github.com/waybill-go/waybill/journal/model"
)

// maxGroups bounds the causes in a digest. Events with further causes add only to its total.
const maxGroups = 100

// digest sums up, by cause, the events of one kind that no alert has reported yet.
type digest struct {
	throttle
	since  time.Time
	total  int64
	groups []*group
}

type group struct {
	cause, exampleID string
	count            int64
}

func (t *digest) count(events int64) {
	if t.total == 0 {
		t.since = time.Now()
	}
	t.total += events
}

func (t *digest) add(e event) {
	t.count(1)
	cause := model.Cause(e.reason)
	if i := slices.IndexFunc(t.groups, func(g *group) bool { return g.cause == cause }); i >= 0 {
		t.groups[i].count++
	} else if len(t.groups) < maxGroups {
		t.groups = append(t.groups, &group{cause, e.messageID, 1})
	}
}

// brakeState is what the brake has done since the last alert about it.
type brakeState struct {
	throttle
	// since is zero while it is released.
	since time.Time
	cause string
	// engagements counts how often it has engaged since that alert. reportedEngaged is the state that
	// the alert reported.
	engagements     int
	reportedEngaged bool
}

func (b *brakeState) observe(since time.Time, cause string) {
	if !since.IsZero() {
		b.cause = cause
		if !since.Equal(b.since) {
			b.engagements++
		}
	}
	b.since = since
}

// overdueState has the ids of all overdue handoffs, and of those already reported, so that each causes
// only one alert.
type overdueState struct {
	throttle
	checkedAt     time.Time
	all, reported []string
}

func (n *Notifier) checkOverdue(ctx context.Context, watch Watch, now time.Time) {
	if now.Sub(n.overdue.checkedAt) < min(n.settings.Interval, time.Minute) {
		return
	}
	n.overdue.checkedAt = now
	ctx, cancel := context.WithTimeout(ctx, maxTick)
	defer cancel()
	if ids, err := watch.Overdue(ctx); err == nil { // the engine reports a store that is down
		n.overdue.all = ids
	}
}
