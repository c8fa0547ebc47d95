package model

import "errors"

// Features says what a store can do beyond the contract. Each feature rests on some
// of the waybill_* tables. A store has all of those tables or none, so it has all
// features or none. A caller asks for the one that it is about to use.
type Features struct {
	// Parking means that messages can wait in the store: the queues of held keys, the
	// inbox and the pause, with the leases, fencing and progress that guard them.
	Parking bool
	// Origins means that each id has a claim, with its record's position, key and headers.
	Origins bool
	// StepResults means that the value which a step returns can be stored, and an error body.
	StepResults bool
	// Operations means that operators have an audit, corrections, bulk jobs, tags, counts
	// and the replicas' heartbeats.
	Operations bool
}

// AllFeatures returns the features of a store that has Waybill's own tables.
func AllFeatures() Features {
	return Features{Parking: true, Origins: true, StepResults: true, Operations: true}
}

// ContractOnly reports whether the store has only the contract's tables.
func (f Features) ContractOnly() bool { return f == Features{} }

// ErrNeedsOwnTables refuses a feature in a store that has only the contract's
// tables.
var ErrNeedsOwnTables = errors.New("this needs Waybill's own tables: run `waybill migrate`")
