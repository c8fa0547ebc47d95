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
func (c *checker) checkRepeatedCalls(n int) {
	m := &c.Messages[n]
	for i, call := range m.Calls {
		first, repeated := m.firstAccepted(i)
		if !call.accepted() || !repeated {
			continue
		}
		record, recorded := m.firstRecord(m.turnOf(call.Step, call.Attempt))
		switch {
		case call.Revision == first.Revision && call.KeyAttempt != first.KeyAttempt:
			c.violate(RepeatedStep, n, "step %d arrived at %s, and at %s with the same payload under another key",
				call.Step, first.Arrived, call.Arrived)
		case recorded && record.At < call.Asked:
			if !c.excuse(record.Process, func(f Fault) bool { return f.struck(record.Process, record.Began, record.At) }) {
				c.violate(RepeatedStep, n, "step %d was recorded by process %d at %s, and process %d called it again at %s",
					call.Step, record.Process, record.At, call.Process, call.Asked)
			}
		case !c.excuse(first.Process, func(f Fault) bool { return f.overlaps(min(first.Asked, call.Asked).add(-aftermath), call.Arrived) }):
			c.violate(RepeatedStep, n, "step %d arrived at %s and again at %s, and no fault accounts for that",
				call.Step, first.Arrived, call.Arrived)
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

// firstAccepted looks for an earlier call in the same turn as the call at index i.
func (m *Message) firstAccepted(i int) (Call, bool) {
	due := m.turnOf(m.Calls[i].Step, m.Calls[i].Attempt)
	for _, call := range m.Calls[:i] {
		if m.turnOf(call.Step, call.Attempt) == due && call.accepted() {
			return call, true
		}
	}
	return Call{}, false
}

func (m *Message) firstRecord(due turn) (first Event, found bool) {
	for _, e := range m.Events {
		if e.Kind == Recorded && m.turnOf(e.Step, e.Attempt) == due && (!found || e.At < first.At) {
			first, found = e, true
		}
	}
	return first, found
}

// checkCallOrder wants a key's calls to arrive in the order of its messages and
// their steps. The one exception is a repeat that was asked for before the newer
// call, and was on its way while a fault hit its process: nobody can recall that.
// A redo has no place in that order, nor has a resend unless its key was held.
func (c *checker) checkCallOrder(messages []int) {
	type arrival struct {
		Call
		message int
		repeat  bool
	}
	var arrivals []arrival
	for _, n := range messages {
		m := &c.Messages[n]
		for i, call := range m.Calls {
			_, repeat := m.firstAccepted(i)
			hasPlace := call.Attempt <= 1 || c.HoldKey && m.turnOf(call.Step, call.Attempt).redos == 0
			if call.accepted() && hasPlace {
				arrivals = append(arrivals, arrival{call, n, repeat})
			}
		}
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.Arrived, b.Arrived) })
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
