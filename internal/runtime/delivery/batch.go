package delivery

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/brake"
)

// A batch is one call of a handler with a try for each of several messages. Plan.Handle is
// still called for each, so that middleware, routing and decoding see one message at a time.
// It ends in [Try.Join], which calls Plan.Handle for the next item, and after the last item
// calls the batch's handler. The calls are thus nested, and need no goroutines:
//
//	Handle(a) → Join → Handle(b) → Join → the handler of a and b
//
// An item is open until it has an outcome of its own, or is deferred. A deferred item runs
// again without having used a try. That is how a lane keeps its order: an item that will run
// again defers all that follow it, and no step is started or recorded for those.
//
// A dead letter runs again only if the process dies before its outcome is durable. It may then
// succeed, so those that follow it must have nothing on record by then. Their steps are
// recorded with their outcomes, which come after its own. A transactional step cannot be put off
// like that, so it defers them.

// Item is one message of a batch.
type Item struct {
	*Delivery
	// Context ends when the message is no longer ours.
	Context context.Context
	// Next is the next item of its lane, or nil.
	Next *Item
	// HoldsKey is false if its lane goes on while it is parked.
	HoldsKey bool
	// Result is set by [RunBatch].
	Result Result

	batch    *batch
	try      Try
	deferred atomic.Bool
	// followsDeadLetter means that an earlier item of its lane has failed for good.
	followsDeadLetter atomic.Bool

	// The batch's lock guards the rest.
	joined bool
	// transacts means that it has begun a transactional step.
	transacts bool
	// outcome is what the batch's handler has said of this item.
	outcome error
	// shared is the evidence of an outcome that is the whole batch's.
	shared *brake.Failure
	// suspect means that the batch has failed, and perhaps because of this item.
	suspect bool
	// ending is how its Plan.Handle ended, once returned is set.
	ending   ending
	returned bool
}

// BatchHandler is given the tries that have joined, in order, each with what it has brought.
type BatchHandler func(ctx context.Context, tries []*Try) error

type batch struct {
	items   []*Item
	ctx     context.Context
	started time.Time
	// handled is closed once the handler has ended, and the items have what it returned.
	handled chan struct{}

	mu sync.Mutex
	// entered counts the items that Plan.Handle was called for, or that were passed over.
	entered int
	// The handler and its context are those of the first item to join.
	handler    BatchHandler
	handlerCtx context.Context
	called     bool
	// handed counts the items that the handler was given, and failure is what it returned.
	handed      int
	failure     error
	failureText string
	// failed has the batch's steps that failed as a whole.
	failed []failedStep
	// evidence is for the brake, if several items have failed together.
	evidence *brake.Failure
	// settled means that the results are set, or that the batch was given up on.
	settled bool
}

var errDeferred = errors.New("the message runs again after an earlier one of its key")

// RunBatch calls the handler once for items of one route, and sets their results. It does so
// even if the handler calls runtime.Goexit.
func RunBatch(items []*Item) {
	ctx, cancel := context.WithTimeout(items[0].Context, items[0].Route.Timeout)
	defer cancel()
	watched := map[context.Context]func() bool{}
	b := &batch{items: items, started: time.Now(), handled: make(chan struct{})}
	for _, item := range items {
		item.batch = b
		item.try.item = item
		item.try.start(item.Context, item.Delivery, cancel)
		if watched[item.Context] == nil {
			watched[item.Context] = context.AfterFunc(item.Context, cancel)
		}
	}
	for _, item := range items {
		item.Delivery.try.Store(&item.try)
	}
	ctx, span := startBatchSpan(ctx, items)
	b.ctx = ctx
	defer func() {
		for _, stop := range watched {
			stop()
		}
		b.finish(ctx.Err())
		endBatchSpan(span, b)
	}()
	b.enterRest()
}

// enterRest calls Plan.Handle for the items that are left, and then the handler.
func (b *batch) enterRest() {
	for item := b.nextToEnter(); item != nil; item = b.nextToEnter() {
		b.enter(item)
	}
	b.callHandler()
}

func (b *batch) nextToEnter() *Item {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.entered < len(b.items) && !b.settled {
		item := b.items[b.entered]
		b.entered++
		if !item.deferred.Load() {
			return item
		}
	}
	return nil
}

func (b *batch) enter(item *Item) {
	t := &item.try
	end := t.guard(func() error { return t.plan.Handle(b.ctx, t) }, t.failedSteps)
	b.mu.Lock()
	defer b.mu.Unlock()
	item.ending, item.returned = end, true
	if end.failure != nil && (!item.joined || item.holdsUp(end.signal.Kind)) {
		item.restrainRest(end.signal.Kind)
	}
}

// takeOpen returns the tries for the handler, and none the next time.
func (b *batch) takeOpen() []*Try {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.called || b.settled {
		return nil
	}
	b.called = true
	tries := make([]*Try, 0, len(b.items))
	for _, item := range b.items {
		if item.isOpen() {
			tries = append(tries, &item.try)
		}
	}
	b.handed = len(tries)
	return tries
}

func (b *batch) callHandler() {
	tries := b.takeOpen()
	if len(tries) == 0 {
		return
	}
	end := goexit
	defer func() {
		if end.failure != nil {
			b.failWhole(end)
		}
		close(b.handled)
	}()
	end = tries[0].guard(func() error { return b.handler(b.handlerCtx, tries) }, b.failedSteps)
}

// awaitHandler returns nil once the handler has ended. As a rule it has, but another item's
// middleware may have left it running in a goroutine, as one with a timeout does.
func (b *batch) awaitHandler() error {
	select {
	case <-b.handled:
		return nil
	default:
	}
	select {
	case <-b.handled:
		return nil
	case <-b.ctx.Done():
		return b.ctx.Err()
	}
}

func (b *batch) failedSteps() []failedStep {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failed[:len(b.failed):len(b.failed)]
}

// InBatch reports whether the try is that of an item.
func (t *Try) InBatch() bool { return t != nil && t.item != nil }

// Join adds the try to those that its batch's handler is given, and returns its outcome once
// that has run. To join again is to get the same outcome.
func (t *Try) Join(ctx context.Context, brought any, handler BatchHandler) error {
	item, b := t.item, t.item.batch
	b.mu.Lock()
	switch {
	case item.joined:
	case b.called: // middleware has put the item off until the others had run
		item.deferred.Store(true)
		item.suspect = true
	default:
		item.joined = true
		t.Brought = brought
		if b.handler == nil {
			b.handler, b.handlerCtx = handler, ctx
		}
	}
	b.mu.Unlock()
	b.enterRest()
	var unfinished error
	if !item.deferred.Load() {
		unfinished = b.awaitHandler()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case item.suspect && b.failure != nil:
		return b.failure
	case item.deferred.Load():
		return errDeferred
	}
	return cmp.Or(item.outcome, unfinished)
}

// Fail gives an open item its outcome.
func (t *Try) Fail(outcome error) {
	kind := signalIn(outcome).Kind
	t.item.batch.mu.Lock()
	defer t.item.batch.mu.Unlock()
	t.item.fail(outcome, kind)
}

// IsOpen reports whether the item has no outcome yet, and is not deferred.
func (t *Try) IsOpen() bool {
	t.item.batch.mu.Lock()
	defer t.item.batch.mu.Unlock()
	return t.item.isOpen()
}

func (item *Item) isOpen() bool { return item.joined && item.outcome == nil && !item.deferred.Load() }

func (item *Item) fail(outcome error, kind Kind) {
	if !item.isOpen() {
		return
	}
	item.outcome = outcome
	item.restrainRest(kind)
}

// restrainRest tells the items that follow in its lane how this one has failed.
func (item *Item) restrainRest(kind Kind) {
	switch {
	case item.holdsUp(kind):
		item.deferRest()
	case kind == DeadLettered:
		for next := item.Next; next != nil && !next.followsDeadLetter.Load(); next = next.Next {
			next.followsDeadLetter.Store(true)
			next.deferIfTransacting()
		}
	}
}

// mayTransact is asked before a transactional step.
func (item *Item) mayTransact() bool {
	item.batch.mu.Lock()
	defer item.batch.mu.Unlock()
	item.transacts = true
	item.deferIfTransacting()
	return !item.deferred.Load()
}

func (item *Item) deferIfTransacting() {
	if item.transacts && item.followsDeadLetter.Load() {
		item.deferRest()
		item.deferred.Store(true)
	}
}

// holdsUp reports whether the rest of the item's lane has to wait for it after such a result.
func (item *Item) holdsUp(kind Kind) bool {
	switch kind {
	case Completed, Discarded, Unsupported:
		return false
	case DeadLettered:
		return item.HoldsKey && item.plan.HoldKey
	case HandedOff, Snoozed:
		return item.HoldsKey || !item.Store.Features().Parking
	}
	return true
}

// deferRest defers the items that follow in its lane.
func (item *Item) deferRest() {
	for next := item.Next; next != nil && !next.deferred.Load(); next = next.Next {
		next.deferred.Store(true)
	}
}
