// Package script is what the upgrade test and its handler say to each other. It is
// compiled with every version of Waybill, so it imports none of it.
package script

// The handler's variables.
const (
	// TargetVariable is the URL that gets each [Call].
	TargetVariable = "UPGRADE_TARGET"
	// VersionVariable names the version that the handler is built with.
	VersionVariable = "UPGRADE_VERSION"
	// LenientVariable, if set, makes the handler return nil where a fate fails or waits.
	LenientVariable = "UPGRADE_LENIENT"
)

// Fate is what the handler does after the step [Create]. Unless the fate ends there,
// the step [Confirm] follows.
type Fate string

// The fates.
const (
	Plain Fate = "plain"
	// Mended and MendedInBulk fail for good in their first attempt, with the fate as the error.
	Mended       Fate = "mended"
	MendedInBulk Fate = "waits for a job"
	// Poison fails for good in every attempt.
	Poison Fate = "poison"
	// Parked waits for a second after its first try, and ParkedLong for an hour.
	Parked     Fate = "parked"
	ParkedLong Fate = "parked long"
	HandedOff  Fate = "handed off"
)

// Steps lists the steps that a message of this fate delivers in the end.
func (f Fate) Steps() []Step {
	if f == Poison || f == HandedOff {
		return []Step{Create}
	}
	return []Step{Create, Confirm}
}

// Order is a payload.
type Order struct {
	// Number is unique in a test, and rises in the order of producing.
	Number int
	Fate   Fate
	// Note is what a correction changes.
	Note string
	// KeepsResult has [Create] store the target's receipt, and [Confirm] send it back.
	KeepsResult bool
	// StallsIn names a version whose handler does nothing until it is cancelled.
	StallsIn string
}

// Step names a call.
type Step string

// The calls.
const (
	// Start is no step: every run of the handler begins with it.
	Start   Step = "start"
	Create  Step = "create"
	Confirm Step = "confirm"
)

// Call is the body of a request to the target, which answers with a receipt.
type Call struct {
	Order
	Step      Step
	Version   string
	MessageID string
	Attempt   int
	Receipt   string
}
