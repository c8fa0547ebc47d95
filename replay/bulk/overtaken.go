package bulk

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
)

// overtakenItems is the result of the latest query for items whose key has a newer completed message.
type overtakenItems struct {
	// newer has that message's id for each such item.
	newer map[model.ID]model.ID
	// lastSeq is the last item that the query covered.
	lastSeq int64
	expires time.Time
	took    time.Duration
}

// refreshOvertaken makes r.overtaken cover a batch.
//
// The query reads each key's newer failures, which on one busy key is most of the job. To
// keep the job's time linear, a result is used for ten times as long as its query took,
// and after a slow query the next also covers the items that are due in that time. A stale
// result does no harm: the runtime checks again when the message has its turn.
func (r *jobRun) refreshOvertaken(ctx context.Context, items []recovery.Item) error {
	const slow, reuse, mostAhead = 25 * time.Millisecond, 10, 100_000
	last, lastSeq := &r.overtaken, items[len(items)-1].Seq
	if !r.job.Request.LeavesOvertaken() || lastSeq <= last.lastSeq && time.Now().Before(last.expires) {
		return nil
	}
	if last.took > slow {
		perSecond := cmp.Or(r.job.Request.Rate, 10*maxBatchItems)
		ahead := min(int(reuse*last.took.Seconds()*float64(perSecond)), mostAhead)
		more, err := recovery.ReadItems(ctx, r.db, r.job.ID, []api.ItemState{api.ItemPending}, lastSeq, max(ahead, 1))
		if err != nil {
			return err
		}
		items = slices.Concat(items, more)
	}
	ids := make([]model.ID, len(items))
	for i, item := range items {
		ids[i] = item.ID()
	}
	start := time.Now()
	overtaken, err := query.ReadOvertaken(ctx, r.db, r.service.Integration(), ids)
	if err != nil {
		return err
	}
	took := time.Since(start)
	*last = overtakenItems{model.NewerIDs(overtaken), items[len(items)-1].Seq, time.Now().Add(reuse * took), took}
	return nil
}
