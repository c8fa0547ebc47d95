package chaos

import (
	"slices"
	"time"
)

// wakingTime lets a handler that was frozen on its first line note its start.
const wakingTime = time.Second

// checkRuns judges the handlers' own account of a message.
func (c *checker) checkRuns(n int) {
	m := &c.Messages[n]
	for _, e := range m.Events {
		if e.Kind != Started {
			continue
		}
		if int(e.Try) > 1+m.ownFailures() {
			c.violate(SpentTry, n, "process %d began try %d after %d failures", e.Process, e.Try, m.ownFailures())
		}
		if m.Skipped != 0 && e.At > m.Skipped && !c.struck(e.Process, e.At.add(-wakingTime), e.At) {
			c.violate(SkippedRan, n, "skipped at %s, and started by process %d at %s", m.Skipped, e.Process, e.At)
		}
	}
	for _, e := range m.Events {
		if e.Kind == Finished {
			c.checkRerun(n, e)
		}
	}
}

// ownFailures counts the tries that the script or the target failed.
func (m *Message) ownFailures() (count int) {
	if m.Fate.retried() {
		count++
	}
	for _, call := range m.Calls {
		if call.Refused {
			count++
		}
	}
	return count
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
			if e.Kind == Finished && e.Attempt == 1 {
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
