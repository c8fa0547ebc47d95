package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/contract"
)

func second(s float64) Instant { return Instant(s * float64(time.Second)) }

// cleanHistory has three messages of one key, which process 1 completes at
// seconds 100, 200 and 300. Each run takes 3 s.
func cleanHistory() *History {
	h := &History{Concurrency: 2, TargetOutages: 1, Messages: make([]Message, 3)}
	for n := range h.Messages {
		m := &h.Messages[n]
		m.Status, m.Delivered = contract.StatusCompleted, 1
		m.deliver(1, float64(100*(n+1)))
	}
	return h
}

func (m *Message) note(kind EventKind, p Process, began, at float64) {
	m.Events = append(m.Events, Event{Kind: kind, Attempt: 1, Try: 1, Process: p, Began: second(began), At: second(at)})
}

func (m *Message) call(p Process, asked, arrived float64) {
	m.Calls = append(m.Calls, Call{Process: p, Asked: second(asked), Arrived: second(arrived)})
}

func (m *Message) deliver(p Process, at float64) {
	m.note(Started, p, at, at)
	m.call(p, at, at+1)
	m.note(Recorded, p, at, at+2)
	m.note(Finished, p, at, at+3)
}

// rerun is a run that skips its step.
func (m *Message) rerun(p Process, at float64) {
	m.note(Started, p, at, at)
	m.note(Finished, p, at, at+1)
}

// cutOff leaves a run by process 1 whose call was never recorded, and has process 2 repeat it.
func (m *Message) cutOff(at float64) {
	m.Calls, m.Events = nil, nil
	m.call(1, at, at+1)
	m.deliver(2, at+10)
}

func (m *Message) refuseOnce() {
	m.Calls = append([]Call{{Refused: true}}, m.Calls...)
	m.Events[0].Try = 2
}

func (h *History) strike(harm Harm, victim Process, start, end float64) {
	h.Faults = append(h.Faults, Fault{Harm: harm, Victim: victim, Start: second(start), End: second(end)})
}

type plant func(h *History, first *Message)

func check(p plant) Findings {
	h := cleanHistory()
	p(h, &h.Messages[0])
	return Check(h)
}

func TestPlantedViolationsAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		want  Rule
		plant plant
	}{
		"no journal row":      {Lost, func(_ *History, m *Message) { m.Status = "" }},
		"left waiting":        {Lost, func(_ *History, m *Message) { m.Status = contract.StatusReceived }},
		"failed with no skip": {Lost, func(_ *History, m *Message) { m.Status = contract.StatusFailed }},
		"not in the ledger":   {Lost, func(_ *History, m *Message) { m.Delivered = 0 }},
		"never called":        {Lost, func(_ *History, m *Message) { m.Calls = nil }},
		"only refused":        {Lost, func(_ *History, m *Message) { m.Calls[0].Refused = true }},
		"second step missing": {Lost, func(_ *History, m *Message) { m.Fate, m.Delivered = Flaky, 2 }},
		"not in the DLQ":      {Lost, func(_ *History, m *Message) { m.Fate, m.Status = Poison, contract.StatusDLQ }},

		"healthy, in the DLQ":        {StrayDeadLetter, func(_ *History, m *Message) { m.DeadLetters = 1 }},
		"healthy, journalled as DLQ": {StrayDeadLetter, func(_ *History, m *Message) { m.Status = contract.StatusDLQ }},
		"second try with no failure": {SpentTry, func(_ *History, m *Message) { m.Events[0].Try = 2 }},
		"run after its skip":         {SkippedRan, func(_ *History, m *Message) { m.SkipAsked, m.Skipped = true, second(50) }},
		"an outage with no brake": {SpentTry, func(h *History, _ *Message) {
			for n := range h.Messages {
				h.Messages[n].refuseOnce()
			}
		}},

		"recorded before the kill": {RepeatedStep, func(h *History, m *Message) {
			h.strike(Fatal, 1, 104, 104)
			m.deliver(2, 110)
		}},
		"the fault hit another process": {RepeatedStep, func(h *History, m *Message) {
			h.strike(Disruptive, 3, 101, 105)
			m.deliver(2, 110)
		}},
		"cut off by a graceful stop": {RepeatedStep, func(h *History, m *Message) {
			h.strike(Harmless, 1, 101, 102)
			m.cutOff(100)
		}},
		"cut off long after a fault": {RepeatedStep, func(h *History, m *Message) {
			h.strike(Disruptive, Everyone, 50, 60)
			m.cutOff(100)
		}},
		"more repeats than open calls": {RepeatedStep, func(h *History, _ *Message) {
			h.strike(Fatal, 1, 101, 101)
			for n := range h.Messages {
				h.Messages[n].Key = n
				h.Messages[n].cutOff(100)
			}
		}},

		"overtaken during a fault": {OutOfOrder, func(h *History, m *Message) {
			h.strike(Disruptive, 1, 100.5, 249)
			m.Calls[0].Arrived = second(250)
		}},
		"late repeat from a healthy process": {OutOfOrder, func(h *History, m *Message) {
			h.strike(Disruptive, 3, 95, 249)
			m.call(2, 90, 250)
		}},
		"older record has the last word": {OutOfOrder, func(h *History, m *Message) {
			h.strike(Fatal, 1, 310, 310)
			m.rerun(2, 320)
		}},

		"rerun after a graceful stop": {RepeatedHandler, func(h *History, m *Message) {
			h.strike(Harmless, 1, 104, 105)
			m.rerun(2, 110)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			found := check(c.plant)
			assert.Len(t, found.Violations, 1)
			assert.Equal(t, 1, found.Count(c.want), "%v", found.Violations)
		})
	}
}

func TestWhatTheGuaranteesAllowIsCountedApart(t *testing.T) {
	for name, c := range map[string]struct {
		want  Findings
		plant plant
	}{
		"nothing": {Findings{}, func(*History, *Message) {}},
		"skipped while it waited": {Findings{}, func(_ *History, m *Message) {
			*m = Message{Status: contract.StatusFailed, SkipAsked: true, Skipped: second(50)}
		}},
		"retried after a refusal": {Findings{}, func(_ *History, m *Message) { m.refuseOnce() }},
		"killed before the record": {Findings{RacedCalls: 1}, func(h *History, m *Message) {
			h.strike(Fatal, 1, 101.5, 101.5)
			m.cutOff(100)
		}},
		"frozen before the record": {Findings{RacedCalls: 1, RerunsAfterOther: 1}, func(h *History, m *Message) {
			h.strike(Disruptive, 1, 101.2, 101.8)
			m.deliver(2, 110)
		}},
		"frozen before the call": {Findings{RacedCalls: 1, LateCalls: 1}, func(h *History, m *Message) {
			h.strike(Disruptive, 2, 91, 249)
			m.call(2, 90, 250)
		}},
		"killed before the journal row": {Findings{RerunsAfterKill: 1}, func(h *History, m *Message) {
			h.strike(Fatal, 1, 104, 104)
			m.rerun(2, 110)
		}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, check(c.plant)) })
	}
}
