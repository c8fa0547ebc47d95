package duties

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/recovery"
	"github.com/waybill-go/waybill/replay"
)

// finisher finishes Waybill's own resends that a crash left REQUESTED. One walk visits
// each audit row as soon as it can count as abandoned; a second, further back,
// catches a row whose commit was slow.
type finisher struct {
	service *replay.Service
	walks   []journal.Walk
}

func (f *finisher) round(ctx context.Context) (bool, error) {
	db := f.service.Config().DB
	if f.walks == nil {
		now, err := db.Now(ctx)
		if err != nil {
			return false, err
		}
		const slowCommit = 5 * time.Minute
		f.walks = []journal.Walk{{Lag: replay.AbandonedAfter}, {After: now.Add(-slowCommit), Lag: slowCommit}}
	}
	return advance(f.walks, func(walk journal.Walk) (journal.Walk, error) {
		ids, next, err := recovery.RequestedResends(ctx, db, f.service.Integration(), walk)
		for _, id := range ids {
			if err == nil && replay.IsOurs(id) {
				err = f.service.FinishResend(ctx, id)
			}
		}
		return next, err
	})
}
