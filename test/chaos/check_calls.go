package chaos

import (
	"cmp"
	"slices"
)

type excuse struct {
	fault   int
	process Process
}

// checkRepeatedCalls judges each call that the target had already accepted once.
//
// A repeat raced a fault in two cases only. Either it was asked for before any
// call of the step was recorded, and a harmful fault was under way or just over.
// Or the recorded call was open while a fault hit its process, so the record may
// have come after the next owner read the ledger. And a fault excuses no more
// calls than a process can have open at once. Nothing excuses a repeat that the
// target cannot tell from its key.
//
// A call is also made again if its answer never came, or if the store lost its record.
func (c *checker) checkRepeatedCalls(n int) {
	m := &c.Messages[n]
	for i, call := range m.Calls {
		first, repeated := m.firstAccepted(i, 0)
		if !call.accepted() || !repeated {
			continue
		}
		forgotten := c.forgottenAt(m, call)
		record, recorded := m.firstRecord(m.turnOf(call.Step, call.Attempt), forgotten)
		known, stillRepeated := m.firstAccepted(i, forgotten)
		switch {
		case call.Revision == first.Revision && call.KeyAttempt != first.KeyAttempt:
			c.violate(RepeatedStep, n, "step %d arrived at %s, and at %s with the same payload under another key",
				call.Step, first.Arrived, call.Arrived)
		case !stillRepeated:
			c.CallsAfterLoss++
		case recorded && record.At < call.Asked:
			if !c.excuse(record.Process, func(f Fault) bool { return f.struck(record.Process, record.Began, record.At) }) {
				c.violate(RepeatedStep, n, "step %d was recorded by process %d at %s, and process %d called it again at %s",
					call.Step, record.Process, record.At, call.Process, call.Asked)
			}
		case m.wentUnanswered(m.previousAccepted(i)): // checkSilence judges that
		case !c.excuse(known.Process, func(f Fault) bool { return f.overlaps(min(known.Asked, call.Asked).add(-aftermath), call.Arrived) }):
			c.violate(RepeatedStep, n, "step %d arrived at %s and again at %s, and no fault accounts for that",
				call.Step, known.Arrived, call.Arrived)
		}
	}
}

// excuse charges a repeat to a fault that fits and has not used up its allowance.
func (c *checker) excuse(p Process, fits func(Fault) bool) bool {
	for i, f := range c.Faults {
		if e := (excuse{i, p}); fits(f) && c.excused[e] < c.Concurrency {
			c.excused[e]++
			c.RacedCalls++
			return true
		}
	}
	return false
}

// turn is one time that a step is due: its first, or one that a redo asked for.
type turn struct{ step, redos uint8 }

func (m *Message) turnOf(step, attempt uint8) turn {
	t := turn{step: step}
	for _, redo := range m.Redos {
		if redo <= attempt && step == m.lastStep() {
			t.redos++
		}
	}
	return t
}

func (m *Message) lastStep() uint8 { return uint8(m.Fate.steps() - 1) }

// acceptedBefore returns the earlier calls in the same turn as the call at index i.
func (m *Message) acceptedBefore(i int) (earlier []Call) {
	due := m.turnOf(m.Calls[i].Step, m.Calls[i].Attempt)
	for _, call := range m.Calls[:i] {
		if m.turnOf(call.Step, call.Attempt) == due && call.accepted() {
			earlier = append(earlier, call)
		}
	}
	return earlier
}

// firstAccepted returns the first of those calls that was asked for since the instant.
func (m *Message) firstAccepted(i int, since Instant) (Call, bool) {
	for _, call := range m.acceptedBefore(i) {
		if call.Asked >= since {
			return call, true
		}
	}
	return Call{}, false
}

// previousAccepted returns the last of those calls. There must be one.
func (m *Message) previousAccepted(i int) Call {
	earlier := m.acceptedBefore(i)
	return earlier[len(earlier)-1]
}

// firstRecord looks among the records of the steps that were asked for since the instant.
func (m *Message) firstRecord(due turn, since Instant) (first Event, found bool) {
	for _, e := range m.Events {
		if e.Kind == Recorded && e.Began >= since && m.turnOf(e.Step, e.Attempt) == due && (!found || e.At < first.At) {
			first, found = e, true
		}
	}
	return first, found
}

// arrival is a call that has a place in its key's order.
type arrival struct {
	Call
	message int
	repeat  bool
	// forgottenAt is when the store lost the record of an earlier call, or zero.
	forgottenAt Instant
}

// checkCallOrder wants a key's calls to arrive in the order of its messages and
// their steps. The one exception is a repeat that was asked for before the newer
// call, and was on its way while a fault hit its process: nobody can recall that.
// A redo has no place in that order, nor has a resend unless its key was held.
// The calls that are made again after a loss of the store are in order among themselves.
func (c *checker) checkCallOrder(messages []int) {
	var arrivals []arrival
	for _, n := range messages {
		m := &c.Messages[n]
		for i, call := range m.Calls {
			_, repeat := m.firstAccepted(i, 0)
			hasPlace := call.Attempt <= 1 || c.HoldKey && m.turnOf(call.Step, call.Attempt).redos == 0
			if call.accepted() && hasPlace && (call.Step == 0 || !m.leavesOrder()) {
				arrivals = append(arrivals, arrival{call, n, repeat, c.forgottenAt(m, call)})
			}
		}
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.Arrived, b.Arrived) })
	byLoss := map[Instant][]arrival{}
	for _, a := range arrivals {
		byLoss[a.forgottenAt] = append(byLoss[a.forgottenAt], a)
	}
	for _, series := range byLoss {
		c.checkArrivals(series)
	}
}

func (c *checker) checkArrivals(arrivals []arrival) {
	var newest arrival
	for _, a := range arrivals {
		switch {
		case cmp.Or(cmp.Compare(a.message, newest.message), cmp.Compare(a.Step, newest.Step)) >= 0:
			newest = a
		case a.repeat && a.Asked < newest.Asked && c.struck(a.Process, a.Asked, a.Arrived):
			c.LateCalls++
		default:
			c.violate(OutOfOrder, a.message, "step %d arrived from process %d at %s, after step %d of message %d",
				a.Step, a.Process, a.Arrived, newest.Step, newest.message)
		}
	}
}
