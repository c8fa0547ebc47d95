package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-go/waybill/contract"
)

// Rule names a way to break the guarantees.
type Rule string

// The rules. Each must count zero.
const (
	Lost            Rule = "lost"
	StrayDeadLetter Rule = "dead letters caused by a fault"
	SpentTry        Rule = "tries used up by a fault"
	RepeatedStep    Rule = "repeats of a recorded step"
	OutOfOrder      Rule = "out of key order"
	RepeatedHandler Rule = "handler repeats without a crash"
	SkippedRan      Rule = "skipped, yet run"
	FalseRecord     Rule = "completed with another payload"
	ForeignWrite    Rule = "written to a foreign topic"
	AbortedRan      Rule = "aborted, yet run"
)

// Rules lists them all.
var Rules = []Rule{Lost, StrayDeadLetter, SpentTry, RepeatedStep, OutOfOrder, RepeatedHandler, SkippedRan, FalseRecord, ForeignWrite, AbortedRan}

// Violation is one breach of a rule.
type Violation struct {
	Rule Rule
	// Message is an index into History.Messages.
	Message int
	Detail  string
}

// Findings is the verdict on a history, with counts of what the guarantees allow.
type Findings struct {
	Violations []Violation
	// RacedCalls are repeated calls that raced a fault. LateCalls are those of them
	// that arrived after a newer call of their key.
	RacedCalls, LateCalls int
	// CallsAfterLoss are calls that were made again because the store had lost their record.
	CallsAfterLoss int
	// These count the times that a finished handler ran again.
	RerunsAfterKill, RerunsAfterOther int
}

// Count returns the number of violations of a rule.
func (f Findings) Count(rule Rule) (count int) {
	for _, v := range f.Violations {
		if v.Rule == rule {
			count++
		}
	}
	return count
}

// aftermath is how long after its end a fault can still cost a replica its
// partitions: the client has to reconnect before it learns of its eviction.
const aftermath = 10 * time.Second

type checker struct {
	*History
	Findings
	// excused counts the calls that each fault has excused in each process.
	excused map[excuse]int
	// unbraked counts the messages that lost a try to a refusal in each process.
	unbraked map[Process]int
}

// Check holds a history against the guarantees.
func Check(h *History) Findings {
	c := &checker{History: h, excused: map[excuse]int{}, unbraked: map[Process]int{}}
	keys := map[int][]int{}
	for n, m := range h.Messages {
		keys[m.Key] = append(keys[m.Key], n)
		c.checkOutcome(n)
		c.checkRepeatedCalls(n)
		c.checkTries(n)
		c.checkRuns(n)
		c.checkResends(n)
		c.checkPayloads(n)
		c.checkAborted(n)
	}
	c.checkSilence()
	for _, messages := range keys {
		c.checkCallOrder(messages)
		c.checkLastWord(messages)
		c.checkOneAtATime(messages)
	}
	slices.SortStableFunc(c.Violations, func(a, b Violation) int { return cmp.Compare(a.Message, b.Message) })
	return c.Findings
}

func (c *checker) violate(rule Rule, n int, format string, args ...any) {
	c.Violations = append(c.Violations, Violation{rule, n, fmt.Sprintf(format, args...)})
}

// checkOutcome compares the script with the journal, the ledger, the DLQ and the target.
func (c *checker) checkOutcome(n int) {
	m := &c.Messages[n]
	switch {
	case !m.Fate.deadLettered() && (m.DeadLetters > 0 || m.Status == contract.StatusDLQ):
		c.violate(StrayDeadLetter, n, "journalled as %q, with %d records in the DLQ", m.Status, m.DeadLetters)
	case m.SkipAsked && m.Status == contract.StatusFailed: // skipped while it waited
	case m.Status != m.Fate.finalStatus():
		c.violate(Lost, n, "journalled as %q, not %s", m.Status, m.Fate.finalStatus())
	case m.Stored != nil && m.Stored.Revision != m.Fate.finalRevision():
		c.violate(Lost, n, "journalled with revision %d, not %d", m.Stored.Revision, m.Fate.finalRevision())
	case m.Fate.deadLettered() && m.DeadLetters == 0:
		c.violate(Lost, n, "its dead letter is not in the DLQ")
	case m.Delivered != m.Fate.steps():
		c.violate(Lost, n, "the ledger has %d of its %d steps", m.Delivered, m.Fate.steps())
	default:
		for step := range uint8(m.Fate.steps()) {
			if !slices.ContainsFunc(m.Calls, func(call Call) bool { return call.Step == step && call.accepted() }) {
				c.violate(Lost, n, "step %d never reached the target", step)
			}
		}
	}
}

// checkAborted wants no trace of an aborted record at the target or in the journal.
func (c *checker) checkAborted(n int) {
	m := &c.Messages[n]
	if slices.ContainsFunc(m.Calls, func(call Call) bool { return call.Revision == Aborted }) {
		c.violate(AbortedRan, n, "its aborted twin reached the target")
	}
	if slices.ContainsFunc(m.Attempts, func(row Row) bool { return row.Stored != nil && row.Stored.Revision == Aborted }) {
		c.violate(AbortedRan, n, "its aborted twin is in the journal")
	}
}

// struck reports whether a harmful fault hit the process within the span.
func (c *checker) struck(p Process, from, to Instant) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.struck(p, from, to) })
}
