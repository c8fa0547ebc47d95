package brake

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// The gap between probes grows from the first of these to the second.
	shortestGap = 25 * time.Millisecond
	longestGap  = time.Second
	doubtLasts  = time.Minute
	// probesAtOnce stretches the gap for a target that hangs, so that its probes leave workers for others.
	probesAtOnce = 4
	// longestPause bounds that, and how much of a Retry-After applies to other messages than the one that got it.
	longestPause = 30 * time.Second
)

// Sleeper is a message in the scheduler. The brake holds its own lock while it calls these.
type Sleeper interface {
	// Sleep puts it back at the front of its lane, where it stays until Wake.
	Sleep()
	// Wake reports false if it was not asleep.
	Wake() bool
}

type waiter struct {
	// sleeper is nil once the message has stopped waiting.
	sleeper Sleeper
	// probing is the circuit that woke it as a probe.
	probing *circuit
}

func (w *waiter) wake() bool {
	sleeper := w.sleeper
	w.sleeper = nil
	return sleeper != nil && sleeper.Wake()
}

// probes is the part of an engaged circuit that lets single messages through.
type probes struct {
	// untried and tried are the messages that wait, in order of arrival.
	untried, tried []*waiter
	turn           int
	// open means that a probe is due and nobody waits, so the next message to come is the probe.
	open  bool
	timer *time.Timer
	gap   time.Duration
	// These are about the latest failure.
	blame     Blame
	took      time.Duration
	notBefore time.Time
}

func (p *probes) waiting() int { return len(p.untried) + len(p.tried) }

// nextGap stays short at first, while the failures may be those of bad messages and there are others to try.
func (c *circuit) nextGap() time.Duration {
	c.gap = min(max(c.gap*3/2, shortestGap), longestGap)
	gap := c.gap
	inDoubt := len(c.untried) > 0 && time.Since(c.since) < doubtLasts
	switch {
	case inDoubt && c.blame == Either:
		gap = shortestGap
	case inDoubt && c.blame == Target:
		gap = min(gap, 4*shortestGap)
	}
	return max(gap, min(c.took/probesAtOnce, longestPause))
}

// pick takes the newest message, any untried one, and the one that failed longest ago,
// in turns. A run of bad messages thus hides neither what follows it nor what is among it.
func (p *probes) pick() *waiter {
	p.turn = (p.turn + 1) % 3
	list, i := &p.tried, 0
	switch {
	case len(p.untried) == 0, p.turn == 0 && len(p.tried) > 0:
	case p.turn == 1:
		list, i = &p.untried, len(p.untried)-1
	default:
		list, i = &p.untried, rand.N(len(p.untried))
	}
	w := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return w
}

func (p *probes) wakeAll() {
	for _, w := range slices.Concat(p.tried, p.untried) {
		w.wake()
	}
	p.untried, p.tried = nil, nil
}

func (p *probes) dropLeavers() {
	left := func(w *waiter) bool { return w.sleeper == nil }
	p.untried = slices.DeleteFunc(p.untried, left)
	p.tried = slices.DeleteFunc(p.tried, left)
}

func (p *probes) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// probe lets one message through now, unless the target has asked for more time.
func (b *Brake) probe(c *circuit) {
	if rest := time.Until(c.notBefore); rest > 0 {
		b.probeAfter(c, rest)
		return
	}
	for c.waiting() > 0 {
		w := c.pick()
		if w.wake() {
			w.probing = c
			b.probeAfter(c, c.nextGap())
			return
		}
	}
	c.stopTimer()
	c.open = true
}

func (b *Brake) probeAfter(c *circuit, gap time.Duration) {
	c.stopTimer()
	c.open = false
	var timer *time.Timer
	timer = time.AfterFunc(gap, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if c.timer == timer { // or else it was stopped while this waited for the lock
			b.probe(c)
		}
	})
	c.timer = timer
}
