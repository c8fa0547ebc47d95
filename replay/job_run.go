package replay

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal/recovery"
)

const (
	// A batch ends at whichever comes first, or at a tenth of a second's worth.
	maxBatchItems = 2500
	maxBatchBytes = 16 << 20
	// batchesPerRead is how many batches' items are read at a time.
	batchesPerRead = 10

	renewEvery = 3 * time.Second
	trackItems = 5000
)

// runJobs claims the integration's jobs and runs them, until ctx ends.
func (s *Service) runJobs(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	s.repeat(ctx, s.hasOperations, "claim bulk jobs", 250*time.Millisecond, func(ctx context.Context) (bool, error) {
		runner := uuid.New() // a new one fences this process's earlier run of a job too
		jobs, err := recovery.ClaimBulkJobs(ctx, s.db, s.config.Integration, runner, s.config.Keys != nil)
		for _, job := range jobs {
			running.Go(func() { s.runJob(ctx, job, recovery.BulkJobLease{Job: job.ID, Runner: runner}) })
		}
		return true, err
	})
}

// jobRun is one runner's time with a job. Its Service makes every change under
// the lease.
type jobRun struct {
	*Service
	api.Job
	overtaken overtakenItems
}

func (s *Service) runJob(ctx context.Context, job api.Job, lease recovery.BulkJobLease) {
	current, err := s.current(ctx)
	if err != nil {
		return // the lease lapses, and the job is claimed again
	}
	fenced := *current
	fenced.lease, fenced.logging = &lease, new(sync.WaitGroup)
	defer fenced.logging.Wait()
	r := &jobRun{Service: &fenced, Job: job}

	ctx, stop := context.WithCancel(ctx)
	var parts sync.WaitGroup
	acted := make(chan struct{})
	parts.Go(func() { defer close(acted); r.act(ctx) })
	parts.Go(func() { defer stop(); r.renew(ctx) })
	r.watch(ctx, acted)
	stop()
	parts.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	_ = recovery.ReleaseBulkJob(ctx, s.db, lease) // without it, the lease lapses
}

// renew returns when another runner has the job. An outage is no reason to stop,
// since every change checks the lease itself.
func (r *jobRun) renew(ctx context.Context) {
	for backoff.Sleep(ctx, renewEvery) == nil {
		if held, err := recovery.RenewBulkJob(ctx, r.db, *r.lease); err == nil && !held {
			return
		}
	}
}

// act works through the pending items. Trouble of our own leaves them pending.
func (r *jobRun) act(ctx context.Context) {
	if r.State == api.JobPreparing && r.persist(ctx, r.prepare) != nil {
		return
	}
	if r.State == api.JobCancelled {
		return
	}
	size, limiter := maxBatchItems, rate.NewLimiter(rate.Inf, 0)
	if !r.Request.Unthrottled {
		size = min(max(r.Request.Rate/10, 1), maxBatchItems)
		limiter = rate.NewLimiter(rate.Limit(r.Request.Rate), size)
	}
	for after, more := int64(0), true; more; {
		err := r.persist(ctx, func(ctx context.Context) error {
			limit := batchesPerRead * size
			if r.Trouble != "" { // one good batch ends it
				limit = size
			}
			items, err := recovery.ReadItems(ctx, r.db, r.ID, []api.ItemState{api.ItemPending}, after, limit)
			if more = len(items) > 0; err != nil || !more {
				return err
			}
			if err := r.runAll(ctx, items, size, limiter); err != nil {
				return err
			}
			after = items[len(items)-1].Seq
			return nil
		})
		if err != nil {
			return
		}
	}
}

// runAll acts on the items in batches. An unthrottled job that is in no trouble
// begins each batch while the one before is being published.
func (r *jobRun) runAll(ctx context.Context, items []recovery.Item, size int, limiter *rate.Limiter) (err error) {
	var finishing errgroup.Group
	var last batch
	for most := size; len(items) > 0; {
		next := withinBytes(items[:min(len(items), most)])
		if err = limiter.WaitN(ctx, len(next)); err != nil {
			break
		}
		b := r.begin(ctx, next)
		// The store's refusal of one message undoes its whole batch.
		if len(next) > 1 && errors.Is(b.plans[0].err, errClosed) {
			most = len(next) / 2
			continue
		}
		if finishing.Wait() != nil {
			last.holdBack(b)
			break
		}
		last, items, most = b, items[len(next):], min(2*most, size)
		overlaps := r.Request.Unthrottled && r.Trouble == "" && troubleOf(b.plans) == nil
		finishing.Go(func() error { return r.finish(ctx, b) })
		if !overlaps && finishing.Wait() != nil {
			break
		}
	}
	if trouble := finishing.Wait(); trouble != nil {
		return cmp.Or(r.record(ctx, last), trouble)
	}
	return err
}

func (r *jobRun) prepare(ctx context.Context) error {
	selection, err := r.checkBulk(ctx, &r.Request)
	if err != nil {
		return err
	}
	return recovery.PrepareBulkJob(ctx, r.db, *r.lease, selection, r.Request)
}

func withinBytes(items []recovery.Item) []recovery.Item {
	var bytes int64
	for i, item := range items {
		if bytes += item.PayloadSize; bytes > maxBatchBytes && i > 0 {
			return items[:i]
		}
	}
	return items
}

// persist tries until it succeeds, and shows meanwhile what is in the way. It
// fails when ctx ends or the job has stopped.
func (r *jobRun) persist(ctx context.Context, try func(context.Context) error) error {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 15*time.Second) {
		err := try(ctx)
		if errors.Is(err, recovery.ErrBulkJobStopped) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		trouble := ""
		if err != nil {
			trouble = contract.ErrorText(err.Error())
		}
		if trouble != r.Trouble && recovery.SetBulkJobTrouble(ctx, r.db, *r.lease, trouble) == nil {
			if r.Trouble = trouble; err != nil {
				r.log.WarnContext(ctx, "a bulk job is held up, and keeps trying", "job", r.ID, "error", trouble)
			}
		}
		if err == nil {
			return nil
		}
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// watch follows the outcomes of what was published, until the job has ended. It
// looks less often as the job grows old, and rests four times as long as it works,
// unless the outcomes are ahead of it.
func (r *jobRun) watch(ctx context.Context, acted <-chan struct{}) {
	var after int64
	idleSince := time.Now()
	for rest := time.Duration(0); backoff.Sleep(ctx, rest) == nil; {
		start := time.Now()
		next, ended, err := recovery.TrackItems(ctx, r.db, r.ID, after, trackItems)
		if after, rest = next, time.Since(start); ended < trackItems {
			rest *= 4
		}
		if err == nil && next != 0 {
			continue
		}
		rest = max(rest, 250*time.Millisecond, min(time.Since(idleSince)/20, 10*time.Second))
		select {
		case <-acted:
			if active, err := recovery.AdvanceBulkJob(ctx, r.db, *r.lease); err == nil && !active {
				return
			}
		default:
			idleSince = time.Now()
		}
	}
}
