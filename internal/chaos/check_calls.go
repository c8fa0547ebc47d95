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
// calls than a process can have open at once.
func (c *checker) checkRepeatedCalls(n int) {
	m := &c.Messages[n]
	for i, call := range m.Calls {
		first, repeated := m.firstAccepted(call.Step, i)
		if call.Refused || !repeated {
			continue
		}
		record, recorded := m.firstRecord(call.Step)
		switch {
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

// firstAccepted looks among the calls before the given index.
func (m *Message) firstAccepted(step uint8, before int) (Call, bool) {
	for _, call := range m.Calls[:before] {
		if call.Step == step && !call.Refused {
			return call, true
		}
	}
	return Call{}, false
}

func (m *Message) firstRecord(step uint8) (first Event, found bool) {
	for _, e := range m.Events {
		if e.Kind == Recorded && e.Step == step && (!found || e.At < first.At) {
			first, found = e, true
		}
	}
	return first, found
}

// checkCallOrder wants a key's calls to arrive in the order of its messages and
// their steps. The one exception is a repeat that was asked for before the newer
// call, and was on its way while a fault hit its process: nobody can recall that.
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
			if _, repeat := m.firstAccepted(call.Step, i); !call.Refused {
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
