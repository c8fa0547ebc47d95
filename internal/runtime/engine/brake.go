package engine

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
	"github.com/waybill-go/waybill/journal/model"
)

// The brake engages when this many different keys fail among the latest first
// tries. Only those count: the retries of a few bad messages, which are all that
// is left at the end of a backlog, say nothing about the target. A try is a first
// one for as long as none has been used up, so probed messages count again.
const (
	brakeWindow = 12
	brakeKeys   = 10

	firstProbeGap   = 25 * time.Millisecond
	longestProbeGap = time.Second
)

// brake keeps a dead target from draining the topic into the DLQ. While it is
// engaged, only spaced probes run, and their failures use up no tries.
type brake struct {
	patience  time.Duration
	scheduler *schedule.Scheduler[laneKey, *job]
	log       *slog.Logger
	engaged   atomic.Bool

	mu     sync.Mutex
	window [brakeWindow]uuid.UUID
	cursor int
	since  time.Time
	// cause is the latest failure, and causeID its message.
	cause, causeID string
	// inSteps means that the failures came from steps, so only a step can show
	// that the target is back.
	inSteps bool
	probes  *time.Timer
}

// failingKey is the key of a first try that failed, and zero for one that did not.
// A record without a key counts as a key of its own.
func failingKey(j *job, failed bool) uuid.UUID {
	switch {
	case !failed:
		return uuid.Nil
	case j.Record.Key == nil:
		return model.KeyLane([]byte(j.ID))
	}
	return model.KeyLane(j.Record.Key)
}

func newBrake(patience time.Duration, scheduler *schedule.Scheduler[laneKey, *job], log *slog.Logger) *brake {
	return &brake{patience: patience, scheduler: scheduler, log: log}
}

// observe takes note of a try, and reports whether its failure is excused.
func (b *brake) observe(j *job, r delivery.Result, started time.Time) (excused bool) {
	if b.patience == 0 || r.Kind == delivery.Abandoned || r.Delayed {
		return false
	}
	failed := r.Kind == delivery.Retry
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.engaged.Load() {
		if j.Spent == 0 {
			b.window[b.cursor] = failingKey(j, failed)
			b.cursor = (b.cursor + 1) % brakeWindow
			if failed && b.failingKeys() >= brakeKeys {
				b.engage(j, r)
			}
		}
		return b.engaged.Load()
	}
	succeeded := r.Kind == delivery.Completed || r.Kind == delivery.HandedOff
	switch {
	case failed:
		b.cause, b.causeID = r.Text, j.Envelope.MessageID
		return time.Since(b.since) < b.patience
	case succeeded && started.After(b.since) && (r.Delivered || !r.UsedSteps && !b.inSteps):
		b.release()
		b.log.Info("a call succeeded; the brake is released", "after", time.Since(b.since).Round(time.Millisecond).String())
	case !r.Called:
		b.scheduler.Probe() // this one told us nothing about the target
	}
	return false
}

func (b *brake) failingKeys() int {
	keys := map[uuid.UUID]bool{}
	for _, key := range b.window {
		keys[key] = true
	}
	delete(keys, uuid.Nil)
	return len(keys)
}

func (b *brake) engage(j *job, r delivery.Result) {
	b.engaged.Store(true)
	b.since, b.cause, b.causeID, b.inSteps = time.Now(), r.Text, j.Envelope.MessageID, r.Called
	b.scheduler.Throttle(true)
	b.probeAfter(firstProbeGap)
	b.log.Warn("many keys are failing, so the brake is engaged: only probes run until a call succeeds",
		"error", r.Text, "tries_spared_for", b.patience.String())
}

func (b *brake) probeAfter(gap time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(gap, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.probes == timer {
			b.scheduler.Probe()
			b.probeAfter(min(gap*3/2, longestProbeGap))
		}
	})
	b.probes = timer
}

func (b *brake) release() {
	if b.engaged.Swap(false) {
		b.probes.Stop()
		b.probes, b.window = nil, [brakeWindow]uuid.UUID{}
		b.scheduler.Throttle(false)
	}
}

func (b *brake) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release()
}

// state returns since when the brake is engaged, the latest failure and its
// message, or zero values.
func (b *brake) state() (since time.Time, cause, messageID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.engaged.Load() {
		return time.Time{}, "", ""
	}
	return b.since, b.cause, b.causeID
}
