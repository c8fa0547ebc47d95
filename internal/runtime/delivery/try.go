package delivery

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/journal/model"
)

// Result is what one try came to, before the retry policy has had its say.
type Result struct {
	Verdict
	// Evidence is what it has shown of the targets.
	Evidence brake.Try
	// Delayed means that the try ran out of time while it waited for the store or for Kafka,
	// or that it has failed for another trouble of our own.
	Delayed bool
	// Suspect means that its batch has failed, and perhaps because of it.
	Suspect bool
}

// Try is one call of the handler, or a message's part in a batch.
type Try struct {
	*Delivery
	// Brought is what it has brought to its batch. See [Try.Join].
	Brought any
	item    *Item // nil outside a batch

	ctx    context.Context    // ends only when the message is no longer ours
	cancel context.CancelFunc // ends the handler's context

	mu       sync.Mutex
	inFlight sync.WaitGroup
	used     map[string]bool
	over     bool
	// steps stands in for the Delivery's until the try is settled, by its end or by Detach.
	steps         []contract.StepEntry
	earlierSteps  int
	settled       bool
	interruptedAt time.Time
	// fatal decides the verdict even if the handler swallows it (STP-12).
	fatal error
	// hold does so too: the brake has kept the step held from being called.
	hold        *brake.Hold
	held        brake.Call
	abandoned   bool
	longestWait time.Duration
	// These are the steps that were called.
	delivered []brake.Call
	failed    []failedStep
}

type failedStep struct {
	call brake.Call
	err  error
	text string
}

// maxStepEntries is where steps_json starts to forget earlier failures and
// skips, so that it stays small through any number of tries.
const maxStepEntries = 1000

// noticeableWait is how long the handler may have waited for the store before a
// timeout is put down to that.
const noticeableWait = time.Second

// ending is how a handler has ended, in a form that calls no method of its error again.
type ending struct {
	failure  error
	text     string
	signal   Signal
	evidence brake.Failure
	// blamesMessage means that the failure says so itself.
	blamesMessage bool
}

var (
	errGoexit = errors.New("the handler called runtime.Goexit")
	goexit    = ending{failure: errGoexit, text: errGoexit.Error()}
)

// Run calls the handler once. Ending ctx abandons the try. It sets *result rather than
// returning it, so that there is one even if the handler calls runtime.Goexit.
func (d *Delivery) Run(ctx context.Context, result *Result) {
	t, started := &Try{}, time.Now()
	handlerCtx, cancel := context.WithTimeout(ctx, d.Route.Timeout)
	t.start(ctx, d, cancel)
	ctx, span := d.startTrySpan(handlerCtx)
	d.try.Store(t)
	end := goexit
	defer func() {
		timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
		t.end()
		if !t.settle() {
			endSpan(span, nil, "")
			result.Kind = Detached
			return
		}
		*result = t.conclude(end, started, timedOut)
		endSpan(span, result.Err, result.Text)
	}()
	end = t.guard(func() error { return d.plan.Handle(ctx, t) }, t.failedSteps)
}

func (t *Try) start(ctx context.Context, d *Delivery, cancel context.CancelFunc) {
	if len(d.Steps) > maxStepEntries {
		d.Steps = slices.DeleteFunc(d.Steps, func(e contract.StepEntry) bool { return e.Status != contract.StepDelivered })
	}
	t.Delivery, t.ctx, t.cancel = d, ctx, cancel
	t.steps, t.earlierSteps = d.Steps, len(d.Steps)
}

// guard runs the application's code. failed gives the steps that its error may come from.
func (t *Try) guard(run func() error, failed func() []failedStep) (end ending) {
	defer func() {
		if value := recover(); value != nil {
			failure := fmt.Errorf("the handler panicked: %v", value)
			end = ending{failure: failure, text: failure.Error(), signal: Signal{Kind: Retry}}
			t.Logger().Error("the handler panicked", "error", contract.ErrorText(end.text), "stack", string(debug.Stack()))
		}
	}()
	failure := run()
	if failure == nil {
		return ending{}
	}
	// This calls the error's own methods, which can panic, as on a typed nil.
	return endingOf(failure, failed())
}

func (t *Try) failedSteps() []failedStep {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.failed)
}

// endingOf finds the step that a handler's error comes from, if there is one, and the kind of that failure.
func endingOf(failure error, failed []failedStep) ending {
	end := ending{failure: failure, text: failure.Error(), signal: signalIn(failure)}
	var call brake.Call
	for _, step := range slices.Backward(failed) {
		if errors.Is(failure, step.err) || strings.Contains(end.text, step.text) {
			call, failure = step.call, step.err
			break
		}
	}
	// A handler that names its own wait knows what is the matter with this message.
	fallback := brake.Either
	if end.signal.Wait > 0 {
		fallback = brake.Message
	}
	kind := brake.Classify(failure, fallback)
	end.evidence = brake.Failure{Call: call, Blame: kind.Blame, RetryAfter: kind.RetryAfter}
	end.blamesMessage = brake.Classify(failure, brake.Either).Blame == brake.Message
	return end
}

// conclude returns the result of a try that is settled.
func (t *Try) conclude(end ending, started time.Time, timedOut bool) Result {
	r := t.result(end.failure, end.text, timedOut)
	if r.Kind == Braked || r.Kind == Retry && r.Delayed {
		t.forgetSkips()
	}
	r.Evidence = brake.Try{Started: started, Delivered: t.delivered, Held: t.held}
	r.Evidence.Succeeded = r.Kind == Completed || r.Kind == HandedOff
	if r.Kind == Retry && (!r.Delayed || end.signal.AtTarget) {
		r.Evidence.Failure = new(end.evidence)
		r.Evidence.Failure.Text = r.Text
	}
	return r
}

// forgetSkips is for a try that does not count. If it has only skipped steps, that is not worth a record.
func (t *Try) forgetSkips() {
	if len(t.delivered)+len(t.failed) == 0 {
		t.Steps = t.Steps[:t.earlierSteps]
	}
}

// end waits for steps that the handler left running: the key must not move on
// under them.
func (t *Try) end() {
	t.mu.Lock()
	t.over = true
	t.mu.Unlock()
	t.cancel()
	t.inFlight.Wait()
}

func (t *Try) result(failure error, text string, timedOut bool) Result {
	var r Result
	switch {
	case t.abandoned || t.ctx.Err() != nil:
		// Even a nil: the handler may have given up because its context ended.
		r.Kind = Abandoned
		return r
	case !t.interruptedAt.IsZero():
		r.Verdict = Interruption()
		return r
	case t.fatal != nil:
		r.Verdict = t.Reject(t.fatal)
		r.Reduced = isUnstorable(t.fatal)
		return r
	case t.hold != nil:
		r.Verdict = Brake(t.hold)
		return r
	case failure == nil:
		r.Kind = Completed
		return r
	}
	signal := signalIn(failure)
	if signal.Kind == HandedOff && !t.Store.Features().Parking {
		r.Verdict = t.Reject(fmt.Errorf("cannot hand off: %w", model.ErrNeedsOwnTables))
		return r
	}
	if timedOut && signal.Kind == Retry {
		text = fmt.Sprintf("the handler timed out after %s: %s", t.Route.Timeout, text)
	}
	r.Verdict = Verdict{
		Kind: signal.Kind, Err: failure, Text: contract.ErrorText(text),
		Wait: signal.Wait, JobID: contract.StorableText(signal.JobID, contract.MaxEnvelopeValueBytes),
	}
	r.Delayed = signal.Delayed || (timedOut || errors.Is(failure, context.DeadlineExceeded)) &&
		t.longestWait > min(noticeableWait, t.Route.Timeout/2)
	return r
}
