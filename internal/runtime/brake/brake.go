// Package brake keeps a target that is down from draining the topic into the DLQ.
//
// The brake engages when nearly every key fails. While it is engaged, only single
// messages run, spaced out in time. These are its probes, and their failures use up
// no tries. The first probe that reaches the target and succeeds releases it.
package brake

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

// The brake engages when keysToEngage different keys fail among the latest
// windowSize first tries. Retries do not count: at the end of a backlog only a few
// bad messages are left, and their retries say nothing about the target.
const (
	windowSize   = 12
	keysToEngage = 10
)

// The gap between probes starts short, and grows to LongestProbeGap.
const (
	firstProbeGap   = 25 * time.Millisecond
	LongestProbeGap = time.Second
)

// Throttle is the scheduler, as the brake sees it. The brake holds its own lock
// while it calls these.
type Throttle interface {
	// Throttle turns the throttle on or off. While it is on, a message starts only after a Probe.
	Throttle(on bool)
	Probe()
}

// Try is one call of the handler.
type Try struct {
	delivery.Result
	MessageID string
	// Key is a hash of the message's key. Only a failure needs one.
	Key uuid.UUID
	// First means that the message has used up no try yet. That is also so after a failed probe.
	First   bool
	Started time.Time
}

// State describes an engaged brake. It is zero for a released one.
type State struct {
	Since time.Time
	// Cause is the latest failure, and MessageID says whose it is, so that an erasure can remove it.
	Cause, MessageID string
}

// Brake is safe for concurrent use.
type Brake struct {
	patience time.Duration
	throttle Throttle
	log      *slog.Logger
	engaged  atomic.Bool

	mu sync.Mutex
	// window is a ring of the latest first tries: the key of each that failed, and zero for the others.
	window [windowSize]uuid.UUID
	cursor int
	state  State
	// failedInSteps means that the failures came from steps, so only a step can show that the target is back.
	failedInSteps bool
	nextProbe     *time.Timer
}

// New returns a released brake. patience is for how long failed probes use up no
// tries, so that bad messages alone cannot stop progress for good. 0 turns the brake off.
func New(patience time.Duration, throttle Throttle, log *slog.Logger) *Brake {
	return &Brake{patience: patience, throttle: throttle, log: log}
}

// Engaged takes no lock.
func (b *Brake) Engaged() bool { return b.engaged.Load() }

// State returns since when the brake is engaged, and why.
func (b *Brake) State() State {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

// Observe takes note of a try, and reports whether its failure is excused: put down
// to the target, so that it uses up none of the message's tries.
func (b *Brake) Observe(t Try) (excused bool) {
	if b.patience == 0 || t.Kind == delivery.Abandoned || t.Delayed {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Engaged() {
		return b.observeProbe(t)
	}
	if t.First {
		b.observeFirstTry(t)
	}
	return b.Engaged()
}

func (b *Brake) observeFirstTry(t Try) {
	failed := t.Kind == delivery.Retry
	b.window[b.cursor] = uuid.Nil
	if failed {
		b.window[b.cursor] = t.Key
	}
	b.cursor = (b.cursor + 1) % windowSize
	if failed && b.failingKeys() >= keysToEngage {
		b.engage(t)
	}
}

func (b *Brake) observeProbe(t Try) (excused bool) {
	succeeded := t.Kind == delivery.Completed || t.Kind == delivery.HandedOff
	reachedTarget := t.Delivered || !t.UsedSteps && !b.failedInSteps
	switch {
	case t.Kind == delivery.Retry:
		b.state.Cause, b.state.MessageID = t.Text, t.MessageID
		return time.Since(b.state.Since) < b.patience
	case succeeded && reachedTarget && t.Started.After(b.state.Since):
		b.log.Info("a call succeeded; the brake is released", "after", time.Since(b.state.Since).Round(time.Millisecond).String())
		b.release()
	case !t.Called:
		b.throttle.Probe() // this one told us nothing about the target, so the next need not wait
	}
	return false
}

func (b *Brake) failingKeys() int {
	keys := map[uuid.UUID]bool{}
	for _, key := range b.window {
		keys[key] = true
	}
	delete(keys, uuid.Nil)
	return len(keys)
}

func (b *Brake) engage(t Try) {
	b.engaged.Store(true)
	b.state = State{Since: time.Now(), Cause: t.Text, MessageID: t.MessageID}
	b.failedInSteps = t.Called
	b.throttle.Throttle(true)
	b.probeAfter(firstProbeGap)
	b.log.Warn("many keys are failing, so the brake is engaged: only probes run until a call succeeds",
		"error", t.Text, "tries_spared_for", b.patience.String())
}

func (b *Brake) probeAfter(gap time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(gap, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.nextProbe == timer { // or else the brake was released while this waited for the lock
			b.throttle.Probe()
			b.probeAfter(min(gap*3/2, LongestProbeGap))
		}
	})
	b.nextProbe = timer
}

func (b *Brake) release() {
	if !b.engaged.Swap(false) {
		return
	}
	b.nextProbe.Stop()
	b.nextProbe = nil
	b.window = [windowSize]uuid.UUID{}
	b.state = State{}
	b.throttle.Throttle(false)
}

// Stop releases the brake, which ends its timer.
func (b *Brake) Stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release()
}
