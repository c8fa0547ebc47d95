package delivery

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/brake"
)

// splitLog spaces the lines about batches that have failed.
var splitLog = rate.Sometimes{First: 20, Interval: time.Second}

// failWhole deals with what the handler has returned, which is about all open items.
//
// A discard, a snooze, a handoff and an outage are no one item's doing, so each takes them as
// its outcome. Any other failure makes suspects of the items. The engine runs those again in
// halves, until a failure is that of one item alone.
func (b *batch) failWhole(end ending) {
	signal, evidence := end.signal, end.evidence
	// Whoever names a wait for a whole batch speaks of the target, unless an answer says otherwise.
	isBusy := signal.Kind == Retry && signal.Wait > 0 && !end.blamesMessage
	mayBeProvoked := evidence.Blame != brake.TargetOnly
	if isBusy {
		evidence.Blame, evidence.RetryAfter = brake.TargetOnly, signal.Wait
	}
	isOutage := signal.Kind == Retry && !signal.Delayed && evidence.Blame == brake.TargetOnly

	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure, b.failureText = end.failure, contract.ErrorText(end.text)
	open := slices.DeleteFunc(slices.Clone(b.items), func(item *Item) bool { return !item.isOpen() })
	isAlone := len(open) == 1 && (b.handed == 1 || len(open[0].try.failedSteps()) > 0)
	isShared := isAlone || isOutage || signal.Delayed || !signal.Kind.isFailure()
	for _, item := range open {
		item.suspect = !isAlone && (!isShared || isOutage && mayBeProvoked)
		if isShared {
			item.shared = &evidence
			item.fail(end.failure, signal.Kind)
		} else {
			item.deferred.Store(true)
		}
	}
	if len(open) > 0 && !isAlone && signal.Kind == Retry && !signal.Delayed {
		b.evidence = new(evidence)
		b.evidence.Text = b.failureText
		if isOutage {
			b.evidence.Messages = len(open)
		}
	}
}

// finish sets the results. ended is why the batch's context has ended, or nil.
func (b *batch) finish(ended error) {
	for _, item := range b.items {
		item.try.end()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.settled {
		for _, item := range b.items {
			item.Result.Kind = Detached
		}
		return
	}
	b.settled = true
	for _, item := range b.items {
		if len(b.items) > 1 && item.isCutShort(ended) && !item.deferred.Load() {
			item.suspect = true
			item.deferred.Store(true)
		}
	}
	for _, item := range b.items {
		item.try.settle()
		item.Result = item.result(ended)
		if item.Next != nil && item.holdsUp(item.Result.Kind) {
			item.Next.deferred.Store(true)
		}
	}
	if errors.Is(ended, context.Canceled) {
		return
	}
	if b.evidence != nil {
		b.tellBrake()
	}
	if first := b.items[0]; b.failure != nil && slices.ContainsFunc(b.items, func(item *Item) bool { return item.suspect }) {
		splitLog.Do(func() {
			first.plan.Logger.Warn("a batch failed, and its items run again in halves", "items", b.handed, "error", b.failureText)
		})
	}
}

// isCutShort reports an item that was still to be done when the goroutine ended, or when the
// time was up. It need not be the cause of that.
func (item *Item) isCutShort(ended error) bool {
	return !item.returned ||
		errors.Is(ended, context.DeadlineExceeded) && item.shared == nil && errors.Is(item.ending.failure, context.DeadlineExceeded)
}

func (item *Item) result(ended error) Result {
	b, end := item.batch, item.ending
	timedOut := errors.Is(ended, context.DeadlineExceeded)
	if !item.returned {
		end = goexit
	}
	if item.shared != nil {
		end.evidence = *item.shared
	}
	r := item.try.conclude(end, b.started, timedOut)
	switch {
	case r.Kind == Abandoned:
		return r
	case item.deferred.Load():
	case r.Kind == Interrupted:
		return r
	case errors.Is(ended, context.Canceled): // for another item's sake
	default:
		r.Suspect = item.suspect
		return r
	}
	item.try.forgetSkips()
	deferred := Result{Verdict: Verdict{Kind: Deferred}, Suspect: item.suspect}
	deferred.Evidence = brake.Try{Started: b.started}
	if b.evidence == nil {
		deferred.Evidence.Delivered = r.Evidence.Delivered
	}
	return deferred
}

// failedBatch is what the halves of a batch remember of it.
type failedBatch struct {
	// ticket stands for it at the brake.
	ticket brake.Ticket
	// explained means that one of its halves has failed too.
	explained atomic.Bool
}

// tellBrake counts the failure of several items as that of one message. The first half of a batch
// to fail is that same message again, and only the second is another. One bad item thus counts
// once however often it is halved, while in an outage the count doubles with each halving.
func (b *batch) tellBrake() {
	first := b.items[0]
	failed := &failedBatch{ticket: first.Ticket.ForBatch()}
	if whole := first.failedBatch; whole != nil && b.evidence.Messages == 0 {
		isSecond := whole.explained.Swap(true)
		if !isSecond {
			failed.ticket = whole.ticket
		}
	}
	for _, item := range b.items {
		item.failedBatch = failed
	}
	ticket := failed.ticket
	ticket.Observe(brake.Try{Started: b.started, Delivered: first.try.delivered, Failure: b.evidence})
	ticket.Forget()
}

// detach is [Delivery.Detach] for all items.
func (b *batch) detach(interrupted *Try, detached func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.settled || !interrupted.isInterrupted() {
		return false
	}
	b.settled = true
	for _, item := range b.items {
		t := &item.try
		item.Delivery.try.Store(nil)
		t.mu.Lock()
		t.giveUp()
		t.mu.Unlock()
	}
	detached()
	return true
}
