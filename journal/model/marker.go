package model

import "time"

// MarkerRef names the marker that a transactional step has left in its target.
type MarkerRef struct {
	// MessageID is the envelope's, which is not scoped.
	MessageID, StepID string
	Attempt           int32
	CommittedAt       time.Time
}
