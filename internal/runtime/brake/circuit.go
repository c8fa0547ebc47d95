package brake

import (
	"slices"
	"time"
)

// circuit is the state of one scope. The brake's lock guards it.
type circuit struct {
	scope scope
	// wider is nil for a root.
	wider *circuit
	// touched is when a message last failed or was held here.
	touched time.Time

	// failing has the messages that have failed since the last success, until their weight is enough.
	failing []messageKey
	weight  int
	// They all came through source, a narrower circuit, unless mixed is set. One narrower
	// circuit that fails alone is no reason to hold up its siblings.
	source *circuit
	mixed  bool
	// successes has the starts of the latest tries that succeeded, newest first.
	successes [successesToConvict]time.Time

	// since is zero unless it is engaged, and released is when it last was.
	since, released time.Time
	// cause is the latest failure, and causeID says whose that is.
	cause, causeID string
	probes
}

func (c *circuit) engaged() bool { return !c.since.IsZero() }

// count takes note of a failure, and reports whether the circuit is to engage. source is
// nil if this is the narrowest circuit of that failure.
func (c *circuit) count(message messageKey, weight int, source *circuit) bool {
	if slices.Contains(c.failing, message) {
		return false
	}
	c.mixed = c.mixed || source == nil || c.source != nil && c.source != source
	c.source = source
	if c.weight < weightToEngage {
		c.failing = append(c.failing, message)
		c.weight += weight
	}
	return c.weight >= weightToEngage && c.mixed
}

func (c *circuit) noteSuccess(started time.Time) {
	copy(c.successes[1:], c.successes[:])
	c.successes[0] = started
	c.failing = c.failing[:0]
	c.weight = 0
	c.source = nil
	c.mixed = false
}

// succeededSince reports whether n tries that began after that time have succeeded.
func (c *circuit) succeededSince(since time.Time, n int) bool {
	for _, started := range c.successes {
		if started.After(since) {
			n--
		}
	}
	return n <= 0
}

func (c *circuit) touch(now time.Time) {
	for ; c != nil; c = c.wider {
		c.touched = now
	}
}
