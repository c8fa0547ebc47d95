package chaos

import (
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
)

func (f Fate) retried() bool { return f == Flaky || f == Parked }

func (f Fate) deadLettered() bool { return f == Poison || f == Mended || f == HandoffFails }

func (f Fate) steps() int {
	if f.retried() || f == Mended {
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

// History is all that was seen of one run.
type History struct {
	// Messages are in the order in which the broker acknowledged them.
	Messages []Message
	Faults   []Fault
	// Concurrency is how many calls a process can have open at once.
	Concurrency int
	// TargetOutages counts the times that the target was down.
	TargetOutages int
}

// Message is one produced record, and what became of it.
type Message struct {
	Key  int
	Fate Fate

	// Calls is the target's account, in order of arrival.
	Calls []Call
	// Events is the handlers' account.
	Events []Event

	// Status is the journal's at the end, or empty without a row.
	Status contract.Status
	// Delivered counts the message's DELIVERED rows in the ledger.
	Delivered int
	// DeadLetters counts its records in the DLQ.
	DeadLetters int

	// SkipAsked means that the operator tried to skip it. Skipped is when a
	// replica first confirmed that, or zero.
	SkipAsked bool
	Skipped   Instant
}

// Call is one request that reached the target.
type Call struct {
	Process Process
	Step    uint8
	// Refused means that the target was down, and did not act on it.
	Refused bool
	// Asked is when the handler called Message.Step.
	Asked, Arrived Instant
}

// EventKind is a point in a handler's run.
type EventKind uint8

// The kinds of event.
const (
	Started EventKind = iota
	// Recorded means that Message.Step has returned nil after making its call.
	Recorded
	// Finished means that the handler is returning a verdict that needs no other try.
	Finished
)

// Event is one note that a handler wrote. It has a fixed size.
type Event struct {
	Kind               EventKind
	Step, Attempt, Try uint8
	Process            Process
	// Began is when the step was asked for if Kind is Recorded, and otherwise when
	// the handler started.
	Began, At Instant
}

// Fault is one thing done to the system.
type Fault struct {
	Name       string
	Harm       Harm
	Victim     Process
	Start, End Instant
}

// Harm is what a fault may cost.
type Harm uint8

// The kinds of harm.
const (
	// Harmless faults excuse no repeat: graceful stops, rebalances, target outages.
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
