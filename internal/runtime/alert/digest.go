package alert

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/health"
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
	// overflow counts the events that the queue had no room for.
	overflow atomic.Int64
}

type group struct {
	cause, exampleID string
	count            int64
}

func (d *digest) count(events int64) {
	if d.total == 0 {
		d.since = time.Now()
	}
	d.total += events
}

func (d *digest) add(e health.Event) {
	d.count(e.Count)
	if e.MessageID == "" {
		return
	}
	cause := model.Cause(e.Error)
	if i := slices.IndexFunc(d.groups, func(g *group) bool { return g.cause == cause }); i >= 0 {
		d.groups[i].count += e.Count
	} else if len(d.groups) < maxGroups {
		d.groups = append(d.groups, &group{cause, e.MessageID, e.Count})
	}
}

func (d *digest) reported() {
	d.total = 0
	d.groups = nil
}
