package adapter

import (
	"errors"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// Permanent marks a failure that another try cannot mend. The message is
// dead-lettered at once. Like the other outcomes, it is recognised through
// wrapping. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &delivery.Signal{Kind: delivery.DeadLettered, Err: err}
}

// RetryAfter is a failure that asks for its own wait, in place of the retry
// policy's. It uses up a try like any other. RetryAfter(d, nil) is nil.
func RetryAfter(wait time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &delivery.Signal{Kind: delivery.Retry, Err: err, Wait: max(wait, 0)}
}

// Discard completes the message without acting on it, and records why.
func Discard(reason string) error {
	return &delivery.Signal{Kind: delivery.Discarded, Err: errors.New(reason)}
}

// Job describes outside work that a message is handed off to.
type Job struct {
	// Reason tells operators what the message waits for.
	Reason string
	// ID is the job's own reference, if it has one.
	ID string
	// Within is the time after which the handoff is flagged as overdue. It never
	// expires. Zero means no deadline.
	Within time.Duration
}

// Handoff says that an outside job will finish the work. The message holds its
// key until [Adapter.CompleteHandoff], [Adapter.FailHandoff] or their HTTP
// routes settle it. Start the job in a step, and return Handoff after that step.
// It needs Waybill's own tables.
func Handoff(job Job) error {
	if job.Reason == "" {
		job.Reason = "handed off"
	}
	return &delivery.Signal{Kind: delivery.HandedOff, Err: errors.New(job.Reason), Wait: max(job.Within, 0), JobID: job.ID}
}
