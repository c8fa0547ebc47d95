package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
)

var (
	// errResent means that the message has had its resend since it was selected:
	// from an earlier runner of the job, or from somebody else. The job follows that one.
	errResent = errors.New("the message has been resent")
	// errUnpublished holds a batch up at a resend that may have yet to be
	// published, since later messages of its key must not pass it.
	errUnpublished = errors.New("an earlier resend is still being published, or was interrupted and has yet to be finished")
)

// batch is some items that have been audited, and have yet to be finished.
type batch struct {
	items []recovery.Item
	// plans has one for each item. That of a skip has only its error.
	plans   []*plan
	begunAt time.Time
}

// begin makes the changes to the store.
func (r *jobRun) begin(ctx context.Context, items []recovery.Item) batch {
	actor := Actor{Identity: r.Identity, Name: r.RequestedBy, Reason: r.Reason}
	do := r.planResends
	if r.Request.Action == api.BulkSkip {
		do = r.skipItems
	}
	plans := do(ctx, actor, items)
	return batch{items, plans, time.Now()}
}

// finish publishes a batch's resends and records it. A batch in trouble is left
// for the caller to record.
func (r *jobRun) finish(ctx context.Context, b batch) error {
	if r.Request.Action == api.BulkResend {
		r.publish(ctx, b.plans, b.begunAt)
	}
	if trouble := troubleOf(b.plans); trouble != nil {
		return trouble
	}
	return r.record(ctx, b)
}

// holdBack adds a later batch, whose resends must not pass this one's. The two are
// then recorded together: alone, the later one's rows would count as interrupted,
// and be published.
func (b *batch) holdBack(later batch) {
	for _, p := range unsent(later.plans) {
		p.conclude(broker.ErrNotSent)
	}
	b.items, b.plans = slices.Concat(b.items, later.items), slices.Concat(b.plans, later.plans)
}

// record stores what became of the items, even if ctx ends. It can be repeated.
func (r *jobRun) record(ctx context.Context, b batch) error {
	r.endResends(ctx, b.plans)
	done := api.ItemPublished
	if r.Request.Action == api.BulkSkip {
		done = api.ItemSkipped
	}
	var ended []recovery.Item
	for i, p := range b.plans {
		switch item := b.items[i]; {
		case isRefusal(p.err):
			item.State, item.Note = api.ItemLeft, p.err.Error()
			ended = append(ended, item)
		case !isTrouble(p.err):
			item.State = done
			ended = append(ended, item)
		}
	}
	if len(ended) == 0 {
		return nil
	}
	return recovery.RecordItems(context.WithoutCancel(ctx), r.db, r.ID, ended)
}

// isTrouble reports an error that leaves its item pending.
func isTrouble(err error) bool { return err != nil && !errors.Is(err, errResent) && !isRefusal(err) }

func troubleOf(plans []*plan) error {
	if i := slices.IndexFunc(plans, func(p *plan) bool { return isTrouble(p.err) }); i >= 0 {
		return plans[i].err
	}
	return nil
}

func idsOf(items []recovery.Item) []model.ID {
	ids := make([]model.ID, len(items))
	for i, item := range items {
		ids[i] = item.ID()
	}
	return ids
}

func (r *jobRun) planResends(ctx context.Context, actor Actor, items []recovery.Item) []*plan {
	route := r.route(ctx)
	err := r.lookForOvertaken(ctx, items)
	if route.refusal != nil { // it says nothing about these messages, so they stay pending
		err = errors.New(route.refusal.Error())
	}
	if err != nil {
		return slices.Repeat([]*plan{{err: err}}, len(items))
	}
	requests := make([]Request, len(items))
	for i, item := range items {
		requests[i] = Request{MessageID: item.JournalID, LeaveOvertaken: r.Request.LeavesOvertaken(), guard: func(m *recovery.Message) error {
			return resendGuard(m, item, r.overtaken.newer[item.ID()])
		}}
	}
	return r.plan(ctx, actor, route, requests)
}

// overtakenItems is the latest look for items whose key has a newer completed message.
type overtakenItems struct {
	newer map[model.ID]model.ID
	// through is the seq of the last item that it covers, and until is when it lapses.
	through int64
	until   time.Time
	took    time.Duration
}

// lookForOvertaken brings r.overtaken up to date for a batch. A look reads each key's
// newer failures, which on one busy key is most of the job. So a slow one also covers
// the batches of ten times as long as it takes, and the job's time stays linear. The
// runtime looks again at each message's turn.
func (r *jobRun) lookForOvertaken(ctx context.Context, items []recovery.Item) error {
	const slow, lasts, mostAhead = 25 * time.Millisecond, 10, 100_000
	last := &r.overtaken
	if !r.Request.LeavesOvertaken() || items[len(items)-1].Seq <= last.through && time.Now().Before(last.until) {
		return nil
	}
	if last.took > slow {
		ahead := min(int(lasts*last.took.Seconds()*float64(cmp.Or(r.Request.Rate, lasts*maxBatchItems))), mostAhead)
		more, err := recovery.ReadItems(ctx, r.db, r.ID, []api.ItemState{api.ItemPending}, items[len(items)-1].Seq, max(ahead, 1))
		if err != nil {
			return err
		}
		items = slices.Concat(items, more)
	}
	start := time.Now()
	overtaken, err := query.ReadOvertaken(ctx, r.db, r.config.Integration, idsOf(items))
	if took := time.Since(start); err == nil {
		*last = overtakenItems{model.NewerIDs(overtaken), items[len(items)-1].Seq, time.Now().Add(lasts * took), took}
	}
	return err
}

// isRefusal reports an answer about the message itself, which trying again would not change.
func isRefusal(err error) bool {
	return CodeOf(err) != "" && CodeOf(err) != CodePublishFailed || errors.Is(err, broker.ErrTooLarge)
}

// resendGuard is given a locked message, and keeps a job from resending one that
// is no longer as it was selected.
func resendGuard(m *recovery.Message, item recovery.Item, newerID model.ID) error {
	open := inFlight(m)
	switch {
	case m.Envelope.Attempt > item.Attempt,
		slices.ContainsFunc(open, func(r *model.Resend) bool { return r.Status == contract.ResendPublished }):
		return errResent
	case len(open) > 0 && isOurs(open[0].ReplayID):
		return errUnpublished
	case len(open) > 0:
		return inFlightRefusal(open[0], "Another adapter requested it.")
	case m.Status == contract.StatusCompleted && item.Was != api.StateCompleted:
		return refuse(CodeNotReplayable, "It has completed since it was selected.")
	case slices.Contains(m.Actions, recovery.ActionSkip) && item.Was != api.StateSkipped:
		return refuse(CodeNotReplayable, "It has been skipped since it was selected.")
	case newerID != "":
		return refuse(CodeNotReplayable, "A newer message of its key has completed: %q.", newerID)
	}
	return nil
}

func (r *jobRun) skipItems(ctx context.Context, actor Actor, items []recovery.Item) (plans []*plan) {
	attempts := map[model.ID]int32{}
	for _, item := range items {
		attempts[item.ID()] = item.Attempt
	}
	errs := r.skipAll(ctx, actor, model.Strings(idsOf(items)), func(m *recovery.Message) error {
		if m.Envelope.Attempt > attempts[m.ID] {
			return refuse(CodeNotSkippable, "It has been resent since it was selected.")
		}
		return nil
	})
	for _, err := range errs {
		plans = append(plans, &plan{err: err})
	}
	return plans
}
