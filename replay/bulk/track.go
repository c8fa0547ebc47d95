package bulk

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal/recovery"
)

// trackItems is how many items one query checks.
const trackItems = 5000

// track notes the outcomes of the published items, until the job has ended. acted is closed
// when no item is pending any more; from then on it checks less and less often. It rests
// four times as long as it works, unless outcomes arrive faster than it notes them.
func (r *jobRun) track(ctx context.Context, acted <-chan struct{}) {
	var after int64
	idleSince := time.Now()
	for rest := time.Duration(0); backoff.Sleep(ctx, rest) == nil; {
		start := time.Now()
		next, ended, err := recovery.TrackItems(ctx, r.db, r.job.ID, after, trackItems)
		after, rest = next, time.Since(start)
		if ended < trackItems {
			rest *= 4
		}
		if err == nil && next != 0 {
			continue
		}
		rest = max(rest, 250*time.Millisecond, min(time.Since(idleSince)/20, 10*time.Second))
		select {
		case <-acted:
			if active, err := recovery.AdvanceBulkJob(ctx, r.db, r.lease); err == nil && !active {
				return
			}
		default:
			idleSince = time.Now()
		}
	}
}
