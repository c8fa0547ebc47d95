package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/broker"
	"github.com/waybill-go/waybill/journal"
)

var (
	// errResent means that the message has had its resend since it was selected:
	// from an earlier runner of the job, or from somebody else. The job follows that one.
	errResent = errors.New("the message has been resent")
	// errUnpublished holds a batch up at a resend that may have yet to be
	// published, since later messages of its key must not pass it.
	errUnpublished = errors.New("an earlier resend is still being published, or was interrupted and has yet to be finished")
)

// batch acts on the items and records what became of them. It fails if any is
// still pending.
func (r *jobRun) batch(ctx context.Context, items []journal.Item) error {
	actor := Actor{Identity: r.Identity, Name: r.RequestedBy, Reason: r.Reason}
	do, done := r.resendItems, api.ItemPublished
	if r.Request.Action == api.BulkSkip {
		do, done = r.skipItems, api.ItemSkipped
	}
	var ended []journal.Item
	var trouble error
	for i, err := range do(ctx, actor, items) {
		switch item := &items[i]; {
		case err == nil || errors.Is(err, errResent):
			item.State = done
		case isRefusal(err):
			item.State, item.Note = api.ItemLeft, err.Error()
		default:
			trouble = cmp.Or(trouble, err)
			continue
		}
		ended = append(ended, items[i])
	}
	if len(ended) == 0 {
		return trouble
	}
	return cmp.Or(r.db.RecordItems(context.WithoutCancel(ctx), r.ID, ended), trouble)
}

func idsOf(items []journal.Item) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.JournalID
	}
	return ids
}

func (r *jobRun) resendItems(ctx context.Context, actor Actor, items []journal.Item) []error {
	var newer map[string]string
	if r.Request.LeaveOvertaken {
		overtaken, err := r.db.ReadOvertaken(ctx, r.config.Integration, idsOf(items))
		if err != nil {
			return slices.Repeat([]error{err}, len(items))
		}
		newer = newerIDs(overtaken)
	}
	requests := make([]Request, len(items))
	for i, item := range items {
		requests[i] = Request{MessageID: item.JournalID, guard: func(m *journal.Message) error {
			return resendGuard(m, item, newer[item.JournalID])
		}}
	}
	results := r.ResendAll(ctx, actor, requests)
	errs := make([]error, len(items))
	for i, result := range results {
		errs[i] = result.Err
	}
	// The store's refusal of one message undoes the whole set.
	if half := len(items) / 2; half > 0 && errors.Is(errs[0], errClosed) {
		errs = r.resendItems(ctx, actor, items[:half])
		if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, errResent) && !isRefusal(err) }); i >= 0 {
			return append(errs, slices.Repeat(errs[i:i+1], len(items)-half)...)
		}
		return append(errs, r.resendItems(ctx, actor, items[half:])...)
	}
	return errs
}

// isRefusal reports an answer about the message itself, which trying again would not change.
func isRefusal(err error) bool {
	return CodeOf(err) != "" && CodeOf(err) != CodePublishFailed || errors.Is(err, broker.ErrTooLarge)
}

// resendGuard is given a locked message, and keeps a job from resending one that
// is no longer as it was selected.
func resendGuard(m *journal.Message, item journal.Item, newerID string) error {
	open := inFlight(m)
	switch {
	case m.Envelope.Attempt > item.Attempt,
		slices.ContainsFunc(open, func(r *journal.Resend) bool { return r.Status == contract.ResendPublished }):
		return errResent
	case len(open) > 0 && isOurs(open[0].ReplayID):
		return errUnpublished
	case len(open) > 0:
		return inFlightRefusal(open[0], "Another adapter requested it.")
	case m.Status == contract.StatusCompleted && item.Was != api.StateCompleted:
		return refuse(CodeNotReplayable, "It has completed since it was selected.")
	case slices.Contains(m.Actions, journal.ActionSkip) && item.Was != api.StateSkipped:
		return refuse(CodeNotReplayable, "It has been skipped since it was selected.")
	case newerID != "":
		return refuse(CodeNotReplayable, "A newer message of its key has completed: %q.", newerID)
	}
	return nil
}

func (r *jobRun) skipItems(ctx context.Context, actor Actor, items []journal.Item) []error {
	attempts := map[string]int32{}
	for _, item := range items {
		attempts[item.JournalID] = item.Attempt
	}
	return r.skipAll(ctx, actor, idsOf(items), func(m *journal.Message) error {
		if m.Envelope.Attempt > attempts[m.ID] {
			return refuse(CodeNotSkippable, "It has been resent since it was selected.")
		}
		return nil
	})
}
