package brake

import (
	"cmp"
	"hash/maphash"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Beyond these, a failure counts for a wider circuit only, and its message is not remembered.
	maxCircuits = 10_000
	maxSuspects = 50_000
	// memory is how long a circuit or a suspect is kept after it was last touched.
	memory        = time.Hour
	sweepInterval = time.Minute
	// reportFor is how long an engaged circuit is reported after it last had a message.
	reportFor = 2 * time.Minute
)

// Brake is safe for concurrent use.
type Brake struct {
	patience  time.Duration
	log       *slog.Logger
	changeLog rate.Sometimes
	seed      maphash.Seed
	// active says that there are circuits, and engaged counts those that are engaged.
	active  atomic.Bool
	engaged atomic.Int64

	mu       sync.Mutex
	circuits map[scope]*circuit
	suspects map[messageKey]*suspect
	// lastSuccess is the start of the latest try that did all its work.
	lastSuccess time.Time
	sweeper     *time.Timer
	stopped     bool
}

// New returns a released brake. patience is for how long an engaged circuit excuses
// failures, so that bad messages alone cannot stop progress for good.
func New(patience time.Duration, log *slog.Logger) *Brake {
	return &Brake{
		patience: patience, log: log, changeLog: rate.Sometimes{First: 20, Interval: 10 * time.Second},
		seed: maphash.MakeSeed(), circuits: map[scope]*circuit{}, suspects: map[messageKey]*suspect{},
	}
}

// Outage describes an engaged circuit.
type Outage struct {
	// Target is what is failing, in words.
	Target string
	Since  time.Time
	// Cause is the latest failure, and MessageID says whose it is, so that an erasure can remove it.
	Cause, MessageID string
}

// Outages lists the engaged circuits that hold up messages, oldest first.
func (b *Brake) Outages() (outages []Outage) {
	b.eachEngaged(func(c *circuit) {
		c.dropLeavers()
		if c.waiting() > 0 || time.Since(c.touched) < reportFor {
			outages = append(outages, Outage{Target: c.scope.String(), Since: c.since, Cause: c.cause, MessageID: c.causeID})
		}
	})
	slices.SortFunc(outages, func(a, b Outage) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Target, b.Target)) })
	return outages
}

// WakeBypassed wakes the messages that wait while others can get by, so that they can be parked.
func (b *Brake) WakeBypassed() {
	b.eachEngaged(func(c *circuit) {
		if b.isBypassed(c) {
			c.wakeAll()
		}
	})
}

// Stop releases every circuit, and ends the timers.
func (b *Brake) Stop() {
	b.mu.Lock()
	b.stopped = true
	if b.sweeper != nil {
		b.sweeper.Stop()
	}
	b.mu.Unlock()
	b.eachEngaged(b.release)
}

func (b *Brake) eachEngaged(visit func(*circuit)) {
	if b.engaged.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.circuits {
		if c.engaged() {
			visit(c)
		}
	}
}

// isBypassed is true of every tenant, since the others may all be further on in the topic.
func (b *Brake) isBypassed(c *circuit) bool {
	return c.scope.tenant != "" || b.lastSuccess.After(c.since)
}

func (b *Brake) engage(c *circuit, cause string) {
	c.since = time.Now()
	b.engaged.Add(1)
	b.probeAfter(c, c.nextGap())
	b.changeLog.Do(func() {
		b.log.Warn("message after message fails, so the brake is engaged: only probes go to this target until a call succeeds",
			"target", c.scope.String(), "error", cause, "tries_spared_for", b.patience.String())
	})
}

func (b *Brake) release(c *circuit) {
	c.stopTimer()
	c.wakeAll()
	c.probes = probes{}
	c.since = time.Time{}
	c.released = time.Now()
	c.cause, c.causeID = "", ""
	b.engaged.Add(-1)
}

// find returns the narrowest circuit that there is for a scope, or nil.
func (b *Brake) find(s scope) *circuit {
	for more := true; more; s, more = s.wider() {
		if c := b.circuits[s]; c != nil {
			return c
		}
	}
	return nil
}

func (b *Brake) findOrAdd(s scope) *circuit {
	if c := b.circuits[s]; c != nil {
		return c
	}
	c := &circuit{scope: s}
	if wider, found := s.wider(); found {
		c.wider = b.findOrAdd(wider)
		if len(b.circuits) >= maxCircuits {
			return c.wider
		}
	}
	b.circuits[s] = c
	if !b.active.Swap(true) {
		b.sweeper = time.AfterFunc(sweepInterval, b.sweep)
	}
	return c
}

// remember notes that the message is bound for the circuit.
func (b *Brake) remember(t *Ticket, bound *circuit, now time.Time) *suspect {
	known := b.suspects[t.key()]
	if known == nil {
		known = &suspect{}
		if len(b.suspects) < maxSuspects {
			b.suspects[t.key()] = known
		}
	}
	known.bound = bound
	known.touched = now
	bound.touch(now)
	return known
}

// sweep removes what has not been touched for long. A circuit never outlasts the one that is wider.
func (b *Brake) sweep() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for _, c := range b.circuits {
		c.dropLeavers()
		if c.waiting() > 0 {
			c.touch(now)
		}
	}
	for s, c := range b.circuits {
		if now.Sub(c.touched) < memory {
			continue
		}
		if c.engaged() {
			b.release(c)
		}
		delete(b.circuits, s)
	}
	maps.DeleteFunc(b.suspects, func(_ messageKey, s *suspect) bool { return now.Sub(s.touched) >= memory })
	b.active.Store(len(b.circuits) > 0)
	if b.active.Load() && !b.stopped {
		b.sweeper.Reset(sweepInterval)
	}
}
