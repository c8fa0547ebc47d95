package brake

import "time"

// successesToConvict is more than one, so that a lucky call in an outage costs the
// waiting messages one try each, and not all.
const successesToConvict = 3

// messageKey is a hash of a message's id and attempt.
type messageKey uint64

// suspect is what the brake remembers of a message that has failed or was held. It
// outlasts the message's time in memory, since the message may be parked in between.
type suspect struct {
	// bound is the narrowest circuit of the call that it has to make next.
	bound   *circuit
	touched time.Time
	// These are zero for a message that was only held.
	firstFailed, lastFailed time.Time
	blame                   Blame
	// convicted means that its failures are taken to be its own, from now on.
	convicted bool
}

// answersFor reports whether the message's next failure at c is its own: it has
// been convicted, or other messages have succeeded there since it last failed.
func (s *suspect) answersFor(c *circuit, blame Blame) bool {
	if s.lastFailed.IsZero() || blame == TargetOnly {
		return false
	}
	return s.convicted || c.succeededSince(s.lastFailed, 1)
}

// judge convicts a message that has failed again although other messages succeeded. That
// is clear if there was no outage in between. If there was, another may have begun, so it
// takes more successes, and a failure that does not point at the target.
func (s *suspect) judge(c *circuit, blame Blame) {
	if s.convicted || !s.answersFor(c, blame) {
		return
	}
	outage := false
	for wider := c; wider != nil; wider = wider.wider {
		outage = outage || wider.engaged() || wider.released.After(s.lastFailed)
	}
	s.convicted = !outage || blame == Either && c.succeededSince(s.firstFailed, successesToConvict)
}
