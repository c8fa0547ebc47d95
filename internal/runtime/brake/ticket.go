package brake

import (
	"hash/maphash"
	"math/rand/v2"
	"time"
)

// Ticket is one message's dealings with the brake. Without a Brake it lets everything through.
type Ticket struct {
	Brake             *Brake
	ID                string
	Attempt           int32
	Tenant, EventType string

	// waiter is its latest wait, or nil.
	waiter *waiter
	// probing is the circuit that the present try is a probe of. A probe passes every circuit.
	probing *circuit
}

// Hold says that a message must wait.
type Hold struct {
	// Target is what it waits for, in words.
	Target string
	// Bypassed means that other messages can get by, so it is worth making room for them.
	Bypassed bool
	// Recheck is when to ask again, for a message that waits elsewhere than in [Ticket.Wait].
	Recheck time.Duration

	circuit *circuit
}

// A parked message is asked about again after an eighth of the outage so far, within these.
const (
	shortestRecheck = time.Second
	longestRecheck  = 30 * time.Second
)

func (t *Ticket) key() messageKey {
	return messageKey(maphash.String(t.Brake.seed, t.ID)) + messageKey(t.Attempt)
}

// ForBatch returns a ticket for the failure of a batch that begins with this message. That
// failure is not held against the message.
func (t *Ticket) ForBatch() Ticket {
	return Ticket{Brake: t.Brake, ID: t.ID, Attempt: -t.Attempt, Tenant: t.Tenant, EventType: t.EventType}
}

// IsProbe reports whether the try that was admitted is a probe. No step of it may be running.
func (t *Ticket) IsProbe() bool { return t.probing != nil }

// Admit returns nil if the call may be made. Before the handler runs, ask with the zero
// Call. That also holds a message whose last try ended at a circuit that is engaged.
// The steps of one try may ask concurrently.
func (t *Ticket) Admit(call Call) *Hold {
	b := t.Brake
	if b == nil || b.engaged.Load() == 0 {
		return nil
	}
	narrowest := scopeOf(t, call)
	b.mu.Lock()
	defer b.mu.Unlock()
	t.stopWaiting()
	known := b.suspects[t.key()]
	hold := t.pass(b.find(narrowest), known)
	if hold == nil && call == (Call{}) && known != nil {
		hold = t.pass(known.bound, known)
	}
	return hold
}

// pass goes from a circuit to its root, and stops at the first that holds the message.
func (t *Ticket) pass(narrowest *circuit, known *suspect) *Hold {
	b := t.Brake
	for c := narrowest; c != nil && t.probing == nil; c = c.wider {
		if !c.engaged() || known != nil && known.answersFor(c, known.blame) {
			continue
		}
		if c.open {
			t.probing = c
			b.probeAfter(c, c.nextGap())
			return nil
		}
		now := time.Now()
		b.remember(t, narrowest, now)
		return b.holdAt(c, now)
	}
	return nil
}

func (b *Brake) holdAt(c *circuit, now time.Time) *Hold {
	hold := &Hold{Target: c.scope.String(), Recheck: shortestRecheck, circuit: c}
	if c.engaged() {
		hold.Bypassed = b.isBypassed(c)
		hold.Recheck = min(max(now.Sub(c.since)/8, shortestRecheck), longestRecheck)
	}
	hold.Recheck -= rand.N(hold.Recheck / 4)
	return hold
}

// Wait puts the message to sleep until it is picked as a probe, or the hold's circuit is released.
func (t *Ticket) Wait(hold *Hold, sleeper Sleeper) {
	b, c := t.Brake, hold.circuit
	b.mu.Lock()
	defer b.mu.Unlock()
	t.stopWaiting()
	t.probing = nil
	w := &waiter{sleeper: sleeper}
	t.waiter = w
	known := b.suspects[t.key()]
	sleeper.Sleep() // from here on, another goroutine may own the ticket
	switch {
	case !c.engaged():
		w.wake()
	case known == nil || known.lastFailed.IsZero():
		c.untried = append(c.untried, w)
	default:
		c.tried = append(c.tried, w)
	}
	if c.open {
		b.probe(c)
	}
}

// Leave is for a message that leaves memory.
func (t *Ticket) Leave() {
	if t.waiter != nil {
		t.Brake.mu.Lock()
		defer t.Brake.mu.Unlock()
		t.stopWaiting()
	}
}

func (t *Ticket) stopWaiting() {
	if w := t.waiter; w != nil {
		w.sleeper = nil
		t.probing = w.probing
		t.waiter = nil
	}
}

// Forget is for a message that will not be tried again.
func (t *Ticket) Forget() {
	if b := t.Brake; b != nil && b.active.Load() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.suspects, t.key())
	}
}
