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
}

// Try is one call of the handler.
type Try struct {
	*Delivery
	ctx    context.Context    // ends only when the message is no longer ours
	cancel context.CancelFunc // ends the handler's context

	mu       sync.Mutex
	inFlight sync.WaitGroup
	used     map[string]bool
	over     bool
	// steps stands in for the Delivery's until the try is settled, by its end or by Detach.
	steps         []contract.StepEntry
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

var errGoexit = errors.New("the handler called runtime.Goexit")

// Run calls the handler once. Ending ctx abandons the try. It sets *result rather than
// returning it, so that there is one even if the handler calls runtime.Goexit.
func (d *Delivery) Run(ctx context.Context, result *Result) {
	if len(d.Steps) > maxStepEntries {
		d.Steps = slices.DeleteFunc(d.Steps, func(e contract.StepEntry) bool { return e.Status != contract.StepDelivered })
	}
	t := &Try{Delivery: d, ctx: ctx, steps: d.Steps}
	started, earlierSteps := time.Now(), len(d.Steps)
	var evidence brake.Failure
	ctx, t.cancel = context.WithTimeout(ctx, d.Route.Timeout)
	ctx, span := d.startTrySpan(ctx)
	d.try.Store(t)
	failure, text := errGoexit, errGoexit.Error()
	defer func() {
		if value := recover(); value != nil {
			failure = fmt.Errorf("the handler panicked: %v", value)
			text = failure.Error()
			d.Logger().Error("the handler panicked", "error", contract.ErrorText(text), "stack", string(debug.Stack()))
		}
		timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
		t.end()
		if !t.settle() {
			endSpan(span, nil, "")
			result.Kind = Detached
			return
		}
		r := t.result(failure, text, timedOut)
		if r.Kind == Braked && len(t.delivered)+len(t.failed) == 0 {
			d.Steps = d.Steps[:earlierSteps] // steps that were skipped on the way to the brake are not worth a record
		}
		r.Evidence = brake.Try{Started: started, Delivered: t.delivered, Held: t.held}
		r.Evidence.Succeeded = r.Kind == Completed || r.Kind == HandedOff
		if r.Kind == Retry && (!r.Delayed || signalIn(failure).AtTarget) {
			evidence.Text = r.Text
			r.Evidence.Failure = new(evidence)
		}
		endSpan(span, r.Err, r.Text)
		*result = r
	}()
	failure = d.plan.Handle(ctx, t)
	if failure != nil {
		// These call the error's own methods, which can panic, as on a typed nil. Here that is still recovered.
		text = failure.Error()
		evidence = t.attribute(failure, text)
	}
}

// attribute finds the step that a handler's error comes from, if there is one, and the kind of that failure.
func (t *Try) attribute(failure error, text string) brake.Failure {
	// A handler that names its own wait knows what is the matter with this message.
	fallback := brake.Either
	if signalIn(failure).Wait > 0 {
		fallback = brake.Message
	}
	t.mu.Lock()
	failed := slices.Clone(t.failed)
	t.mu.Unlock()
	var call brake.Call
	for _, step := range slices.Backward(failed) {
		if errors.Is(failure, step.err) || strings.Contains(text, step.text) {
			call, failure = step.call, step.err
			break
		}
	}
	kind := brake.Classify(failure, fallback)
	return brake.Failure{Call: call, Blame: kind.Blame, RetryAfter: kind.RetryAfter}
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
