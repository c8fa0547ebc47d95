package delivery

import (
	"errors"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/brake"
)

// Kind is what is to be done with a message.
type Kind string

// The kinds of verdict. They are also the values of the outcome metric's label.
const (
	Completed    Kind = "completed"
	Discarded    Kind = "discarded"
	Retry        Kind = "retry"
	DeadLettered Kind = "dead_lettered"
	HandedOff    Kind = "handed_off"
	Unsupported  Kind = "unsupported"
	Duplicate    Kind = "duplicate"
	Superseded   Kind = "superseded"
	// Snoozed is for a message whose handler has asked to be called again later.
	Snoozed Kind = "snoozed"
	// Braked is for a message that is bound for a target that is down.
	Braked Kind = "braked"
	// Overtaken is for a resend that a newer message of its key has made stale.
	Overtaken Kind = "overtaken"
	// Queued is for a message that arrives while its key is held.
	Queued Kind = "queued"
	// Gone is for a waiting message whose record has left Kafka.
	Gone Kind = "gone"
	// Interrupted parks a message that an operator is about to skip.
	Interrupted Kind = "interrupted"
	// Deferred is for an item of a batch that runs again as if it had not. Nothing is spent or recorded.
	Deferred Kind = "deferred"
	// Detached is the result of a try that was given up on. Its message has been settled already.
	Detached Kind = "detached"
	// Abandoned means that the message is no longer ours to handle. Nothing is spent or recorded.
	Abandoned Kind = "abandoned"
)

// Verdict is the end of one try, or the reason to make none.
type Verdict struct {
	Kind Kind
	// Err is the handler's own error, and Text its storable form.
	Err  error
	Text string
	// Wait is the time to the next try, or to a handoff's deadline.
	Wait  time.Duration
	JobID string
	// Reduced means that the store cannot hold the record's values (BAD-5).
	Reduced bool
	// Hold is what a braked message waits for, or what the failure of a retry is put down to.
	Hold *brake.Hold
}

// Brake returns the verdict on a message that the brake holds.
func Brake(hold *brake.Hold) Verdict {
	return Verdict{Kind: Braked, Text: "The brake is engaged for " + hold.Target + ".", Wait: hold.Recheck, Hold: hold}
}

// isFailure is false for the signals by which a handler ends a try that went well.
func (k Kind) isFailure() bool { return k != Discarded && k != HandedOff && k != Snoozed }

// Signal is an error by which a handler asks for a particular verdict.
type Signal struct {
	Kind  Kind
	Err   error
	Wait  time.Duration
	JobID string
	// Delayed marks a Retry for trouble that is ours and not the message's. It uses up no try.
	Delayed bool
	// AtTarget says that this trouble lies with a step's target, so that the brake is to hear of it.
	AtTarget bool
}

func (s *Signal) Error() string { return s.Err.Error() }
func (s *Signal) Unwrap() error { return s.Err }

// signalIn finds what a handler's error asks for. A plain error asks for a retry.
func signalIn(err error) Signal {
	signal, found := errors.AsType[*Signal](err)
	if !found || !signal.Kind.isFailure() && !standsAlone(err) {
		return Signal{Kind: Retry}
	}
	return *signal
}

// standsAlone reports that no other error is joined to err: a failure must not
// pass for a discard, a handoff or a snooze because it came with one.
func standsAlone(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			return len(joined.Unwrap()) == 1 && standsAlone(joined.Unwrap()[0])
		}
	}
	return true
}
