package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/recovery"
	"github.com/waybill-go/waybill/replay"
)

// firstBatch returns as many of the items as one transaction takes: at least one, and no more than most.
func firstBatch(items []recovery.Item, most int) []recovery.Item {
	items = items[:min(len(items), most)]
	var size int64
	for i, item := range items {
		size += item.PayloadSize
		if size > maxBatchBytes && i > 0 {
			return items[:i]
		}
	}
	return items
}

// commit is the job's [replay.Committer]. It runs work only while the job has its lease,
// and names the job in the audit entries. The next batch does not wait for their log lines.
func (r *jobRun) commit(ctx context.Context, work replay.Work) error {
	actions, err := r.service.Commit(ctx, func(c *journal.Change) ([]recovery.Action, error) {
		if err := recovery.LockBulkJob(c, r.lease); err != nil {
			return nil, err
		}
		actions, err := work(c)
		for i := range actions {
			actions[i].JobID = r.job.ID
		}
		return actions, err
	})
	if err != nil {
		return err
	}
	r.logging.Wait() // for the lines of the batch before
	r.logging.Go(func() { r.service.LogActions(ctx, actions) })
	return nil
}

// recordItems stores what became of the items, even if ctx ends. errs has an entry for
// each, and done is the state of one that succeeded. It can be repeated.
func (r *jobRun) recordItems(ctx context.Context, items []recovery.Item, errs []error, done api.ItemState) error {
	var ended []recovery.Item
	for i, item := range items {
		switch err := errs[i]; {
		case isRefusal(err):
			item.State, item.Note = api.ItemLeft, err.Error()
			ended = append(ended, item)
		case !isTrouble(err):
			item.State = done
			ended = append(ended, item)
		}
	}
	if len(ended) == 0 {
		return nil
	}
	return recovery.RecordItems(context.WithoutCancel(ctx), r.db, r.job.ID, ended)
}

// isRefusal reports an answer about the message itself, which trying again would not change.
func isRefusal(err error) bool {
	code := replay.CodeOf(err)
	return code != "" && code != replay.CodePublishFailed || errors.Is(err, broker.ErrTooLarge)
}

// isTrouble reports an error that leaves its item pending.
func isTrouble(err error) bool { return err != nil && !errors.Is(err, errResent) && !isRefusal(err) }

// firstTrouble returns the first error that leaves its item pending, or nil.
func firstTrouble(errs []error) error {
	if i := slices.IndexFunc(errs, isTrouble); i >= 0 {
		return errs[i]
	}
	return nil
}

// refuse returns the reason why a job leaves a message as it is.
func refuse(code replay.Code, format string, args ...any) error {
	return &replay.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
