package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/brake"
	"github.com/waybill-go/waybill/journal/model"
)

// Limits of a step. With the longest message id, its key still fits an index.
const (
	MaxStepIDBytes     = 1024
	MaxStepResultBytes = 4096
	maxEndpointBytes   = 2048
)

// Call is one step of a try.
type Call struct {
	ID, Endpoint string
	// WantsResult says that Do sets Result, and that a skip must restore it.
	WantsResult bool
	Do          func(context.Context, *Call) error

	// These are set before Do runs. Key is the ledger's. RequestAttempt is the attempt
	// that last made the request a new one, or 0.
	Key            string
	RequestAttempt int32
	Redo           bool

	// Do may set these.
	TargetRef string
	Result    []byte
}

var (
	errTryOver     = errors.New("a step was started after its handler had returned, or had been interrupted")
	errBraked      = errors.New("the brake is engaged, and the message will be tried again once its target is back")
	errStepAborted = errors.New("the step did not return")
)

// Step makes the call unless the ledger has it as delivered, and returns once
// its outcome is durable. It is safe for concurrent use.
func (t *Try) Step(ctx context.Context, c *Call) (err error) {
	if err := t.begin(c); err != nil {
		return err
	}
	defer t.inFlight.Done()
	c.Key = contract.StepKey(string(t.ID), c.ID)
	c.RequestAttempt = t.Known.RequestAttempt(c.ID, c.Key)
	c.Redo = t.namedForRedo(c)
	earlier, skip, err := t.shouldSkip(c)
	switch {
	case err != nil:
		return err
	case skip:
		return t.skip(c, earlier)
	case ctx.Err() != nil:
		return fmt.Errorf("step %s was not started: %w", c.ID, ctx.Err())
	case t.isBraked(c):
		return fmt.Errorf("step %s was not started: %w", c.ID, errBraked)
	}
	ctx, span := t.startStepSpan(ctx, c)
	failure := errStepAborted // unless Do neither panics nor ends its goroutine
	defer func() {
		var text string
		if failure != nil {
			text = contract.ErrorText(failure.Error())
		}
		endSpan(span, failure, text)
		if failure == nil || signalIn(failure).Kind != Snoozed { // a step that snoozes has no outcome yet
			err = t.record(c, failure, text)
		}
		if err == nil && failure != nil {
			err = fmt.Errorf("step %s: %w", c.ID, failure)
		}
	}()
	failure = t.call(ctx, c)
	return nil
}

// isBraked asks the brake. Once that has held one step, it holds the rest of the try.
func (t *Try) isBraked(c *Call) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hold == nil {
		t.hold = t.Ticket.Admit(c.brakeCall())
		if t.hold != nil {
			t.held = c.brakeCall()
		}
	}
	return t.hold != nil
}

func (c *Call) brakeCall() brake.Call { return brake.Call{Step: c.ID, Endpoint: c.Endpoint} }

func (t *Try) call(ctx context.Context, c *Call) error {
	if t.plan.Intercept != nil {
		if err := t.plan.Intercept(c.ID); err != nil {
			return err
		}
	}
	return c.Do(ctx, c)
}

// begin checks the call and counts it as in flight.
func (t *Try) begin(c *Call) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.over:
		return errTryOver
	case t.fatal != nil:
	case strings.TrimSpace(c.ID) == "":
		t.fatal = errors.New("a step has a blank id")
	case contract.StorableText(c.ID, MaxStepIDBytes) != c.ID:
		t.fatal = fmt.Errorf("a step id must be UTF-8 text of at most %d bytes, without NUL", MaxStepIDBytes)
	case strings.TrimSpace(c.Endpoint) == "":
		t.fatal = fmt.Errorf("step %s has a blank endpoint", c.ID)
	case t.used[c.ID]:
		t.fatal = fmt.Errorf("step %s was used twice in one run: give each call its own step id", c.ID)
	case c.WantsResult && t.plan.Ledger && !t.Store.Features().StepResults:
		t.fatal = fmt.Errorf("step %s returns a result: %w", c.ID, model.ErrNeedsOwnTables)
	}
	if t.fatal != nil {
		return t.fatal
	}
	if t.used == nil {
		t.used = map[string]bool{}
	}
	t.used[c.ID] = true
	t.inFlight.Add(1)
	return nil
}

// shouldSkip decides whether the step is skipped (STP-3, STP-8).
func (t *Try) shouldSkip(c *Call) (earlier model.DeliveredStep, skip bool, err error) {
	if err := t.await(func() error { return t.Store.Confirm(t.ctx) }); err != nil || !t.plan.Ledger {
		return earlier, false, err
	}
	t.mu.Lock()
	live, isLive := t.Shared.steps[c.ID]
	t.mu.Unlock()
	switch {
	case isLive && live.attempt == t.Envelope.Attempt: // an earlier try of this very attempt delivered it
		return live.DeliveredStep, true, nil
	case t.Known != nil && t.plan.Redo && t.Known.Owed(c.ID, c.Key):
		c.Redo = true
		return earlier, false, nil
	case t.Known != nil && t.Known.SentOtherPayload(c.ID):
		return earlier, false, t.refuseUnlessRedo(c)
	case isLive: // another attempt in this process delivered it, perhaps after our admission
		return live.DeliveredStep, !c.Redo, nil
	case t.Known == nil:
		return earlier, false, nil
	}
	earlier, skip = t.Known.Steps[c.ID]
	if !skip && t.Known.StepsByKey {
		err = t.await(func() (err error) {
			earlier, skip, err = t.Store.LookUpStep(t.ctx, c.Key)
			return err
		})
	}
	// A step that was delivered after the redo was asked for has had its redo.
	return earlier, skip && (!c.Redo || !earlier.At.Before(t.Resend().RequestedAt)), err
}

// refuseUnlessRedo is for a step that took another payload after an operator had asked
// for this one. To skip it would report this payload as delivered, and only an
// operator may have it run again.
func (t *Try) refuseUnlessRedo(c *Call) error {
	if c.Redo {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fatal = cmp.Or(t.fatal, fmt.Errorf("step %s was delivered with the payload that this one was to replace: "+
		"resend with that step in redoSteps to send this one too, or skip the message", c.ID))
	return t.fatal
}

func (t *Try) namedForRedo(c *Call) bool {
	resend, redo := t.Resend(), t.Envelope.RedoSteps
	return t.plan.Redo && resend != nil && resend.Redo && (slices.Contains(redo, c.ID) || slices.Contains(redo, c.Key))
}

func (t *Try) skip(c *Call, earlier model.DeliveredStep) error {
	c.TargetRef, c.Result = earlier.TargetRef, earlier.Result
	entry := c.entry(contract.StepSkipped)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, entry)
	if c.WantsResult && c.Result == nil {
		t.fatal = fmt.Errorf("step %s was delivered without a result: resend with that step in redoSteps", c.ID)
		return t.fatal
	}
	return nil
}

// record makes the call's outcome durable. text is the storable form of its failure.
func (t *Try) record(c *Call, failure error, text string) error {
	outcome := model.StepOutcome{Entry: &t.Entry, StepEntry: c.entry(contract.StepDelivered)}
	var tooLarge error
	switch {
	case failure != nil && t.ctx.Err() != nil:
		return context.Cause(t.ctx) // we cut the call short
	case failure != nil:
		outcome.Status, outcome.Error = contract.StepFailed, &text
	case len(c.Result) > MaxStepResultBytes:
		tooLarge = fmt.Errorf("step %s was delivered, but its result is %d bytes, over the %d-byte limit",
			c.ID, len(c.Result), MaxStepResultBytes)
	default:
		outcome.Result = c.Result
	}
	var err error
	if t.plan.Ledger {
		err = t.await(func() error { return t.Store.RecordStep(outcome) })
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, outcome.StepEntry)
	t.fatal = cmp.Or(t.fatal, tooLarge)
	if failure == nil {
		if t.Shared.steps == nil {
			t.Shared.steps = map[string]liveStep{}
		}
		t.Shared.steps[c.ID] = liveStep{model.DeliveredStep{TargetRef: c.TargetRef, Result: outcome.Result}, t.Envelope.Attempt}
		t.delivered = append(t.delivered, c.brakeCall())
	} else {
		t.failed = append(t.failed, failedStep{c.brakeCall(), failure, text})
	}
	return cmp.Or(err, tooLarge)
}

// await calls the store. Its failure ends the try, whatever the handler makes of it.
func (t *Try) await(call func() error) error {
	start := time.Now()
	err := call()
	t.waitedSince(start)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.fatal = cmp.Or(t.fatal, err)
		t.abandoned = t.abandoned || !isUnstorable(err)
	}
	return err
}

func (c *Call) entry(status contract.StepStatus) contract.StepEntry {
	entry := contract.StepEntry{
		Step: c.ID, Status: status, IdempotencyKey: c.Key, OccurredAt: time.Now().UTC(),
		EndpointURI: contract.StorableText(contract.MaskEndpoint(c.Endpoint), maxEndpointBytes),
	}
	if strings.TrimSpace(c.TargetRef) != "" {
		entry.TargetRef = new(contract.StorableText(contract.MaskText(c.TargetRef), contract.MaxEnvelopeValueBytes))
	}
	return entry
}
