package delivery

import (
	"errors"
	"fmt"

	"github.com/waybill-go/waybill/journal/model"
)

var errReference = errors.New("the record holds a reference to an object store in place of its payload, and Waybill " +
	"does not fetch those: have the producer send payloads inline, and resend this one with a corrected payload")

const corrected = "A later attempt has corrected this payload."

// Obsolete returns the verdict on a message that needs no turn, since nothing is to come of it.
func (d *Delivery) Obsolete() (verdict Verdict, found bool) {
	switch resend := d.Resend(); {
	case resend != nil && resend.Withdrawn == model.SupersededResend:
		return Verdict{Kind: Superseded, Text: resend.Withdrawn}, true
	case resend != nil && resend.Withdrawn != "":
		return Verdict{Kind: Overtaken, Text: resend.Withdrawn}, true
	case d.Conflict != nil && d.repeatsCompleted():
		return Verdict{Kind: Duplicate}, true
	case d.Known != nil && d.Known.Corrected:
		return Verdict{Kind: Superseded, Text: corrected}, true
	}
	return Verdict{}, false
}

// Precheck returns the verdict on a message that is not to be run.
func (d *Delivery) Precheck() (verdict Verdict, found bool) {
	verdict, found = d.Obsolete()
	if found {
		return verdict, true
	}
	switch {
	case d.Refusal != nil:
		verdict = d.Reject(d.Refusal)
		verdict.Reduced = true
		return verdict, true
	case d.Conflict != nil:
		// Failures are grouped by their first line. One group lets one job resend them in order.
		return d.Reject(fmt.Errorf("its id is known with another payload, so it was not run: resend it as a new message, or skip it"+
			"\nmessage %q came earlier with that id", d.Conflict.FirstID)), true
	case d.plan.FilterDuplicates && d.isDuplicate():
		return Verdict{Kind: Duplicate}, true
	case d.Record.Headers.IsReference():
		return d.Reject(errReference), true
	case d.Route.Err != nil:
		return d.Reject(d.Route.Err), true
	}
	return Verdict{}, false
}

// OvertakenBy returns the verdict on a resend whose key has a newer completed message.
func OvertakenBy(newerID model.ID) Verdict {
	return Verdict{Kind: Overtaken, Text: fmt.Sprintf("%sa newer message of its key has completed: %q.", model.NotRun, newerID)}
}

// completedAttempt is the store's word, or 0.
func (d *Delivery) completedAttempt() int32 {
	if d.Known == nil {
		return 0
	}
	return d.Known.CompletedAttempt
}

func (d *Delivery) isDuplicate() bool {
	completed := max(d.Shared.completed.Load(), d.completedAttempt())
	isNewResend := d.Envelope.Replay && d.Envelope.Attempt > completed
	return completed > 0 && !isNewResend
}

// repeatsCompleted reports a conflict that has been resent and has completed, or
// whose id has completed where repeats are filtered. Its Shared is the first message's.
func (d *Delivery) repeatsCompleted() bool {
	firstCompleted := d.Conflict.FirstCompleted > 0 || d.Shared.completed.Load() > 0
	return d.completedAttempt() > 0 || d.plan.FilterDuplicates && firstCompleted && !d.FromQueue
}
