package chaos

import (
	"fmt"
	"time"

	"github.com/waybill-go/waybill/contract"
)

// Instant is Unix nanoseconds. All processes of a run share one clock.
type Instant int64

// Now returns the present instant.
func Now() Instant { return Instant(time.Now().UnixNano()) }

func (i Instant) add(d time.Duration) Instant { return i + Instant(d) }

func (i Instant) String() string { return time.Unix(0, int64(i)).UTC().Format("15:04:05.000000") }

// Process numbers each start of a replica, from 1.
type Process int32

// Everyone stands for all processes.
const Everyone Process = 0

// Fate is what a message's script has the handler and the operator do. Every
// handler begins with step 0.
type Fate uint8

// The fates.
const (
	// Plain completes.
	Plain Fate = iota
	// Flaky fails its first try, waits in memory, and then calls step 1.
	Flaky
	// Parked is Flaky with a wait long enough to be parked.
	Parked
	// Poison fails for good. Where it holds its key, the operator skips it.
	Poison
	// Mended fails for good until the operator resends it, and then calls step 1.
	Mended
	// HandedOff is completed by the operator.
	HandedOff
	// HandoffFails is failed by the operator, and then skipped.
	HandoffFails
	// MendedInBulk is Mended, with a bulk job for the resend.
	MendedInBulk
	// Corrected has a payload that the target rejects in step 1. The operator corrects it.
	Corrected
	// Superseded is Corrected with a draft first, which the operator supersedes at once.
	Superseded
	// SupersededLate is Superseded once the draft has reached the target.
	SupersededLate
	// Reused comes under the id of the message before it in its key, so it is
	// dead-lettered without running. The operator resends it.
	Reused
)

var fateNames = [...]string{
	Plain: "Plain", Flaky: "Flaky", Parked: "Parked", Poison: "Poison", Mended: "Mended", HandedOff: "HandedOff",
	HandoffFails: "HandoffFails", MendedInBulk: "MendedInBulk", Corrected: "Corrected", Superseded: "Superseded",
	SupersededLate: "SupersededLate", Reused: "Reused",
}

func (f Fate) String() string { return fateNames[f] }

func (f Fate) retried() bool { return f == Flaky || f == Parked }

func (f Fate) superseded() bool { return f == Superseded || f == SupersededLate }

func (f Fate) corrected() bool { return f == Corrected || f.superseded() }

func (f Fate) resent() bool { return f == Mended || f == MendedInBulk || f == Reused || f.corrected() }

func (f Fate) deadLettered() bool { return f == Poison || f == HandoffFails || f.resent() }

func (f Fate) steps() int {
	if f.retried() || f.resent() && f != Reused {
		return 2
	}
	return 1
}

func (f Fate) finalStatus() contract.Status {
	if f == Poison || f == HandoffFails {
		return contract.StatusDLQ
	}
	return contract.StatusCompleted
}

func (f Fate) finalRevision() Revision {
	if f.corrected() {
		return Correction
	}
	return Original
}

// Revision tells a message's payloads apart.
type Revision uint8

// The revisions.
const (
	Original Revision = iota
	// Draft is a corrected payload that the operator goes on to supersede.
	Draft
	Correction
	// Aborted was sent under the message's id in a transaction that was aborted.
	Aborted
)

// Payload identifies the value of a record.
type Payload struct {
	// Message is an index into History.Messages.
	Message  int32
	Revision Revision
}

func (p Payload) String() string {
	return fmt.Sprintf("revision %d of message %d", p.Revision, p.Message)
}

// History is all that was seen of one run.
type History struct {
	// Messages are in the order in which the broker acknowledged them.
	Messages []Message
	// Faults are in the order in which they struck.
	Faults []Fault
	// Concurrency is how many calls a process can have open at once.
	Concurrency int
	// TargetOutages counts the times that the target was down.
	TargetOutages int
	// HoldKey means that a dead letter holds its key.
	HoldKey bool
	// Foreign means that the input topic is not the integration's own.
	Foreign bool
}

// Message is one produced record, and what became of it.
type Message struct {
	// Key is shared by the messages that must run in order. Those that are Keyless have
	// one for each partition.
	Key     int
	Keyless bool
	Fate    Fate

	// Calls is the target's account, in order of arrival.
	Calls []Call
	// Events is the handlers' account.
	Events []Event

	// Row is its row in the log at the end. Without one, Status is empty.
	Row
	// Attempts are its rows in the history.
	Attempts []Row
	// Redos are the attempts in which the operator asked for the last step again.
	Redos []uint8
	// Records counts its records in the input topic, the producer's included.
	Records int
	// Delivered counts the message's DELIVERED rows in the ledger.
	Delivered int
	// DeadLetters counts its records in the DLQ.
	DeadLetters int

	// SkipAsked means that the operator tried to skip it. Skipped is when a
	// replica first confirmed that, or zero.
	SkipAsked bool
	Skipped   Instant
}

// leavesOrder reports whether the message gives up its place after its first try: a parked
// record without a key holds nothing.
func (m *Message) leavesOrder() bool { return m.Keyless && m.Fate == Parked }

// Row is what the journal says of a message or of one attempt.
type Row struct {
	Attempt uint8
	Status  contract.Status
	// Stored is nil with capture off.
	Stored *Payload
}

// Call is one request that reached the target.
type Call struct {
	Process       Process
	Step, Attempt uint8
	Revision      Revision
	// KeyAttempt is N for an idempotency key that ends in ~attempt-N, and otherwise 0.
	KeyAttempt uint8
	// Refused means that the target was down, and did not act on it.
	Refused bool
	// Void means that the target was up, and did not take the payload: it is invalid,
	// or the idempotency key is bound to another.
	Void bool
	// Asked is when the handler called Message.Step.
	Asked, Arrived Instant
}

func (c Call) accepted() bool { return !c.Refused && !c.Void }

// EventKind is a point in a handler's run.
type EventKind uint8

// The kinds of event.
const (
	Started EventKind = iota
	// Recorded means that Message.Step has returned nil after making its call.
	Recorded
	// Finished means that the handler is returning a verdict that needs no other try.
	Finished
	// Unanswered means that a call has timed out.
	Unanswered
)

// Event is one note that a handler wrote. It has a fixed size.
type Event struct {
	Kind               EventKind
	Step, Attempt, Try uint8
	Process            Process
	// Began is when the step was asked for if Kind is Recorded or Unanswered, and
	// otherwise when the handler started.
	Began, At Instant
}

// Fault is one thing done to the system.
type Fault struct {
	Name       string
	Harm       Harm
	Victim     Process
	Start, End Instant
	// LostUntil, unless zero, means that the store may have lost what was written from Start until then.
	LostUntil Instant
	// SilencesTarget means that the open connections to the target went silent.
	SilencesTarget bool
}

// Harm is what a fault may cost.
type Harm uint8

// The kinds of harm.
const (
	// Harmless faults excuse no repeat: graceful stops, rebalances, trouble at the target.
	Harmless Harm = iota
	// Disruptive faults can cut off a call or a journal write.
	Disruptive
	// Fatal is kill -9.
	Fatal
)

// overlaps reports whether a fault that can do harm lasted into the span.
func (f Fault) overlaps(from, to Instant) bool {
	return f.Harm != Harmless && f.Start <= to && from <= f.End
}

// struck is overlaps for a fault that hit the given process.
func (f Fault) struck(p Process, from, to Instant) bool {
	return (f.Victim == p || f.Victim == Everyone) && f.overlaps(from, to)
}
