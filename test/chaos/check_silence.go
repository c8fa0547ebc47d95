package chaos

import "slices"

// wentUnanswered reports whether the handler gave up waiting for the call's answer.
func (m *Message) wentUnanswered(call Call) bool {
	return slices.ContainsFunc(m.Events, func(e Event) bool {
		return e.Kind == Unanswered && e.Process == call.Process && e.Began == call.Asked
	})
}

// checkSilence wants a call to go unanswered only once the connections to the target have
// gone silent, and one timeout to be enough for its process to leave them all behind.
func (c *checker) checkSilence() {
	timeouts := map[Process][]Event{}
	for _, m := range c.Messages {
		for _, e := range m.Events {
			if e.Kind == Unanswered {
				timeouts[e.Process] = append(timeouts[e.Process], e)
			}
		}
	}
	for n, m := range c.Messages {
		for _, e := range m.Events {
			if e.Kind != Unanswered {
				continue
			}
			// Only a silence since the last renewal can have hit this call's connection.
			var renewal Event
			for _, other := range timeouts[e.Process] {
				if other.At < e.Began && other.Began > renewal.Began {
					renewal = other
				}
			}
			if !slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.SilencesTarget && renewal.Began <= f.End && f.Start <= e.At }) {
				c.violate(SpentTry, n, "process %d got no answer to a call at %s, and no silence since its timeout at %s accounts for that",
					e.Process, e.Began, renewal.At)
			}
		}
	}
}
