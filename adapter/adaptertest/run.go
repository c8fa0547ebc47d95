package adaptertest

import (
	"context"
	"slices"
	"sync"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
)

// pending is a message on its way to its Result.
type pending struct {
	delivery.Delivery
	result Result
	// group is its route's, until a batch that fails is halved.
	group  *schedule.Group
	delays int
}

// run handles messages in their order, as many at once as their routes take, until each has its Result.
func (h *Harness) run(ctx context.Context, waiting []*pending) {
	isSettled := func(p *pending) bool { return p.result.Outcome != "" }
	for waiting = slices.DeleteFunc(slices.Clone(waiting), isSettled); len(waiting) > 0; {
		first := waiting[0]
		if verdict, known := first.Precheck(); known {
			h.settle(first, verdict)
		} else {
			h.call(ctx, nextCall(waiting))
		}
		waiting = slices.DeleteFunc(waiting, isSettled)
	}
}

// nextCall returns the first message, and those that can share its batch.
func nextCall(waiting []*pending) []*pending {
	first := waiting[0]
	call, bytes := []*pending{first}, first.Record.Size()
	if first.group == nil {
		return call
	}
	passedKeys := map[string]bool{}
	for _, p := range waiting[1:] {
		_, hasVerdict := p.Precheck()
		isRepeat := slices.ContainsFunc(call, func(other *pending) bool { return other.Shared == p.Shared })
		if p.group != first.group || p.Route.Tenant != first.Route.Tenant || hasVerdict || isRepeat || passedKeys[string(p.Record.Key)] {
			passedKeys[string(p.Record.Key)] = true
			continue
		}
		bytes += p.Record.Size()
		if len(call) == first.group.Items || bytes > first.group.Bytes {
			break
		}
		call = append(call, p)
	}
	return call
}

func (h *Harness) call(ctx context.Context, call []*pending) {
	items := make([]*delivery.Item, len(call))
	lastOfKey := map[string]*delivery.Item{}
	for i, p := range call {
		items[i] = &delivery.Item{Delivery: &p.Delivery, Context: publishingTo(ctx, &p.result), HoldsKey: p.Record.Key != nil}
		if last := lastOfKey[string(p.Record.Key)]; last != nil {
			last.Next = items[i]
		}
		lastOfKey[string(p.Record.Key)] = items[i]
	}
	var handler sync.WaitGroup
	handler.Go(func() { // a handler may end its goroutine
		if call[0].group == nil {
			call[0].Run(items[0].Context, &items[0].Result)
			return
		}
		delivery.RunBatch(items)
	})
	handler.Wait()
	var suspects []*pending
	for i, p := range call {
		if items[i].Result.Suspect {
			suspects = append(suspects, p)
		}
		h.decide(p, items[i].Result)
	}
	schedule.Halve(call[0].group, suspects, func(p *pending, half *schedule.Group) { p.group = half })
}

func (h *Harness) decide(p *pending, tried delivery.Result) {
	verdict := p.Decide(tried)
	if verdict.Kind == delivery.Deferred {
		return
	}
	if tried.Delayed {
		p.delays++
	}
	settled := verdict.Kind != delivery.Retry || p.delays == maxDelays
	if !settled || verdict.Kind == delivery.Snoozed {
		p.result.Waits = append(p.result.Waits, verdict.Wait)
	}
	if settled {
		h.settle(p, verdict)
	}
}

func (h *Harness) settle(p *pending, verdict delivery.Verdict) {
	p.Announce(verdict)
	if verdict.Kind == delivery.DeadLettered && h.plan.OnDeadLetter != nil {
		h.plan.OnDeadLetter(&p.Delivery, verdict.Err)
	}
	result := &p.result
	result.ID, result.Attempt = string(p.ID), int(p.Envelope.Attempt)
	result.Outcome, result.Err, result.Reason = Outcome(verdict.Kind), verdict.Err, verdict.Text
	result.Tries, result.Steps = p.TriesUsed, p.Steps
	result.Tags, result.ErrorBodies = p.Tags(), h.ledger.takeErrorBodies(p.ID)
}
