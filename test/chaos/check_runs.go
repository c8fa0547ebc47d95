package chaos

import (
	"cmp"
	"slices"
	"time"
)

// wakingTime lets a handler that was frozen on its first line note its start.
const wakingTime = time.Second

// checkTries wants each try that was used up to have failed by the script or at
// the target. In an outage of the target, only the calls that are open before the
// brake engages may cost one.
func (c *checker) checkTries(n int) {
	m := &c.Messages[n]
	spent := 0
	for _, e := range m.Events {
		spent = max(spent, int(e.Try)-1)
	}
	if m.Fate.retried() {
		spent--
	}
	for _, e := range m.Events {
		if e.Kind == Unanswered { // checkSilence judges those
			spent--
		}
	}
	if spent <= 0 {
		return
	}
	refusals := slices.DeleteFunc(slices.Clone(m.Calls), func(call Call) bool { return !call.Refused })
	if spent > len(refusals) {
		c.violate(SpentTry, n, "%d tries are gone beyond its script, and the target refused %d calls", spent, len(refusals))
		return
	}
	p := refusals[0].Process
	c.unbraked[p]++
	if c.unbraked[p] > c.TargetOutages*c.Concurrency {
		c.violate(SpentTry, n, "process %d spent tries of %d messages on the target's outage", p, c.unbraked[p])
	}
}

// checkRuns judges the handlers' own account of a message.
func (c *checker) checkRuns(n int) {
	m := &c.Messages[n]
	for _, e := range m.Events {
		switch {
		case e.Kind == Finished:
			c.checkRerun(n, e)
		case e.Kind == Started && m.Skipped != 0 && e.At > m.Skipped && !c.struck(e.Process, e.At.add(-wakingTime), e.At):
			c.violate(SkippedRan, n, "skipped at %s, and started by process %d at %s", m.Skipped, e.Process, e.At)
		}
	}
}

// checkRerun judges the first start, if any, of an attempt after it had finished.
func (c *checker) checkRerun(n int, finish Event) {
	var again Event
	for _, e := range c.Messages[n].Events {
		if e.Kind == Started && e.Attempt == finish.Attempt && e.At > finish.At && (again.At == 0 || e.At < again.At) {
			again = e
		}
	}
	switch {
	case again.At == 0:
	case slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.Harm == Fatal && f.struck(finish.Process, finish.At, again.At) }):
		c.RerunsAfterKill++
	case slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.overlaps(finish.At.add(-aftermath), again.At) }):
		c.RerunsAfterOther++
	default:
		c.violate(RepeatedHandler, n, "finished in process %d at %s, and started again in process %d at %s",
			finish.Process, finish.At, again.Process, again.At)
	}
}

// checkLastWord wants whatever repeats to do so in order: the last run of each of
// a key's messages begins after the last run of the one before. Resends are left
// out, since an operator whose request was cut off may send one twice.
func (c *checker) checkLastWord(messages []int) {
	var previous Instant
	for _, n := range messages {
		var last Instant
		for _, e := range c.Messages[n].Events {
			if e.Kind == Finished && e.Attempt == 1 && !c.Messages[n].leavesOrder() {
				last = max(last, e.Began)
			}
		}
		if last == 0 {
			continue
		}
		if last < previous {
			c.violate(OutOfOrder, n, "last ran at %s, and an older message of its key ran at %s", last, previous)
		}
		previous = last
	}
}

// checkOneAtATime wants no process to run two handlers of a key at once. It covers
// the resends and redos that have no place in the key's order.
func (c *checker) checkOneAtATime(messages []int) {
	type span struct {
		Event
		message int
	}
	var runs []span
	for _, n := range messages {
		for _, e := range c.Messages[n].Events {
			if e.Kind == Finished && !c.Messages[n].leavesOrder() {
				runs = append(runs, span{e, n})
			}
		}
	}
	slices.SortFunc(runs, func(a, b span) int { return cmp.Compare(a.Began, b.Began) })
	previous := map[Process]span{}
	for _, run := range runs {
		if other := previous[run.Process]; run.Began < other.At {
			c.violate(OutOfOrder, run.message, "process %d started it at %s, while it ran message %d", run.Process, run.Began, other.message)
		}
		previous[run.Process] = run
	}
}
