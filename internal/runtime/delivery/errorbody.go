package delivery

import (
	"errors"

	"github.com/waybill-go/waybill/journal/model"
)

// errorBodySource is what a step would keep if it failed. The lock of its Try guards it.
type errorBodySource struct {
	wanted  bool
	secrets []string
	answer  func(secrets []string) model.ErrorBody
}

// WantErrorBody notes that the handler has asked for the step's error body to be kept.
func (c *Call) WantErrorBody() {
	c.Try.mu.Lock()
	defer c.Try.mu.Unlock()
	c.errorBody.wanted = true
}

// AddSecrets adds to the texts that are masked in the error body.
func (c *Call) AddSecrets(secrets []string) {
	c.Try.mu.Lock()
	defer c.Try.mu.Unlock()
	c.errorBody.secrets = append(c.errorBody.secrets, secrets...)
}

// BeginRequest forgets the answer to the step's previous request, and reports whether
// [Call.WantErrorBody] was called.
func (c *Call) BeginRequest() (wantsErrorBody bool) {
	c.Try.mu.Lock()
	defer c.Try.mu.Unlock()
	c.errorBody.answer = nil
	return c.errorBody.wanted
}

// SetAnswer gives the step's latest answer. The function is called only once the step has failed.
func (c *Call) SetAnswer(answer func(secrets []string) model.ErrorBody) {
	c.Try.mu.Lock()
	defer c.Try.mu.Unlock()
	c.errorBody.answer = answer
}

var errNoLedger = errors.New("it is stored with the step's record, and BASIS_MESSAGE_STORE_STEP_OUTCOME_STORE is noop")

// keptErrorBody returns what a step that ended with an error is to keep, or nil.
func (c *Call) keptErrorBody() *model.ErrorBody {
	t := c.Try
	t.mu.Lock()
	source := c.errorBody
	t.mu.Unlock()
	switch {
	case source.answer == nil || !signalIn(c.Err).Kind.isFailure():
	case !t.Store.Features().StepResults:
		t.warn(&t.plan.errorBodyWarnings, "the body of an error answer was not kept", model.ErrNeedsOwnTables)
	case !t.plan.Ledger:
		t.warn(&t.plan.errorBodyWarnings, "the body of an error answer was not kept", errNoLedger)
	default:
		return new(source.answer(source.secrets))
	}
	return nil
}
