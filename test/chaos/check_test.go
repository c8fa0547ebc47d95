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

// failFirst makes the first message one of two steps whose first attempt was dead-lettered.
func (m *Message) failFirst(fate Fate) {
	m.Fate, m.Delivered, m.DeadLetters = fate, 2, 1
	m.journal(1, contract.StatusDLQ, Original)
}

// journal writes an attempt's row, and the log's.
func (m *Message) journal(attempt uint8, status contract.Status, revision Revision) {
	m.Row = Row{attempt, status, &Payload{Revision: revision}}
	m.Attempts = append(m.Attempts, m.Row)
}

// resend has process 1 call and record step 1, and returns the call.
func (m *Message) resend(attempt uint8, revision Revision, at float64) *Call {
	call := Call{Process: 1, Step: 1, Attempt: attempt, Revision: revision, Asked: second(at), Arrived: second(at + 1)}
	if revision != Original {
		call.KeyAttempt = attempt
	}
	m.Calls = append(m.Calls, call)
	m.Events = append(m.Events, Event{Kind: Recorded, Step: 1, Attempt: attempt, Try: 1, Process: 1, Began: call.Asked, At: second(at + 2)})
	return &m.Calls[len(m.Calls)-1]
}

// mend has a plain resend complete the first message.
func (m *Message) mend(at float64) {
	m.failFirst(Mended)
	m.resend(2, Original, at)
	m.journal(2, contract.StatusCompleted, Original)
}

// deliverDraft has attempt 2 complete with a draft, too soon for its replacement.
func (m *Message) deliverDraft() {
	m.failFirst(Superseded)
	m.resend(2, Draft, 110)
	m.journal(2, contract.StatusCompleted, Draft)
}

// redo has an attempt complete with the correction, as the operator asked.
func (m *Message) redo(attempt uint8, at float64) *Call {
	m.Redos = append(m.Redos, attempt)
	m.journal(attempt, contract.StatusCompleted, Correction)
	return m.resend(attempt, Correction, at)
}

// lateDraft has process 2 ask for a draft's call, which arrives after the correction's.
func (m *Message) lateDraft() {
	m.failFirst(Superseded)
	m.resend(3, Correction, 120)
	m.journal(3, contract.StatusCompleted, Correction)
	m.Calls = append(m.Calls, Call{Process: 2, Step: 1, Attempt: 2, Revision: Draft, KeyAttempt: 2, Asked: second(110), Arrived: second(130)})
}

func (h *History) strike(harm Harm, victim Process, start, end float64) {
	h.Faults = append(h.Faults, Fault{Harm: harm, Victim: victim, Start: second(start), End: second(end)})
}

// failOver has the store lose what was written in a span.
func (h *History) failOver(start, end float64) {
	h.strike(Disruptive, Everyone, start, end+1)
	h.Faults[len(h.Faults)-1].LostUntil = second(end)
}

func (h *History) silenceTarget(at float64) {
	h.Faults = append(h.Faults, Fault{Start: second(at), End: second(at), SilencesTarget: true})
}

// timeOut puts a try before the message's run, whose call process 1 gave up after 3 s.
func (m *Message) timeOut(asked float64) {
	m.Events[0].Try++
	m.note(Unanswered, 1, asked, asked+3)
}

// loseAnswer is timeOut for a call that arrived.
func (m *Message) loseAnswer(asked float64) {
	m.timeOut(asked)
	m.Calls = append([]Call{{Process: 1, Asked: second(asked), Arrived: second(asked + 1)}}, m.Calls...)
}

// retryLate has the first message wait after its first step, until the second is running.
func (m *Message) retryLate(fate Fate, keyless bool) {
	m.Fate, m.Keyless, m.Delivered = fate, keyless, 2
	m.Events = m.Events[:2]
	m.resend(1, Original, 250)
	m.note(Finished, 1, 250, 253)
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

		"the correction was dropped": {Lost, func(_ *History, m *Message) { m.deliverDraft() }},
		"a resend failed": {StrayDeadLetter, func(_ *History, m *Message) {
			m.failFirst(Corrected)
			m.journal(2, contract.StatusDLQ, Correction)
			m.resend(3, Correction, 110)
			m.journal(3, contract.StatusCompleted, Correction)
		}},
		"a repeat under another key": {RepeatedStep, func(h *History, m *Message) {
			h.strike(Fatal, 1, 101.5, 101.5)
			m.cutOff(100)
			m.Calls[1].KeyAttempt = 1
		}},
		"a replacement with no redo": {RepeatedStep, func(_ *History, m *Message) {
			m.deliverDraft()
			m.resend(3, Correction, 120)
			m.journal(3, contract.StatusCompleted, Correction)
		}},
		"a redo that ran twice": {RepeatedStep, func(_ *History, m *Message) {
			m.deliverDraft()
			m.redo(3, 120)
			m.resend(3, Correction, 130)
		}},
		"a held key moved on": {OutOfOrder, func(h *History, m *Message) {
			h.HoldKey = true
			m.mend(250)
		}},
		"a resend beside a newer message": {OutOfOrder, func(_ *History, m *Message) {
			m.mend(201)
			m.Events = append(m.Events, Event{Kind: Finished, Attempt: 2, Try: 1, Process: 1, Began: second(201), At: second(204)})
		}},

		"the log has a reused id's payload": {FalseRecord, func(_ *History, m *Message) { m.Stored = &Payload{Message: 1} }},
		"an attempt has a reused id's payload": {FalseRecord, func(_ *History, m *Message) {
			m.Attempts = []Row{{1, contract.StatusCompleted, &Payload{Message: 1}}}
		}},
		"the log has a correction whose step was skipped": {FalseRecord, func(_ *History, m *Message) {
			m.deliverDraft()
			m.Stored = &Payload{Revision: Correction}
		}},
		"a draft that never ran is completed": {FalseRecord, func(_ *History, m *Message) {
			m.failFirst(Superseded)
			m.journal(2, contract.StatusCompleted, Draft)
			m.resend(3, Correction, 110)
			m.journal(3, contract.StatusCompleted, Correction)
		}},
		"a correction was answered from the cache": {FalseRecord, func(_ *History, m *Message) {
			m.deliverDraft()
			m.redo(3, 120).Void = true
			m.Attempts = nil
		}},
		"a draft has the last word": {FalseRecord, func(h *History, m *Message) {
			h.strike(Disruptive, 3, 111, 129)
			m.lateDraft()
		}},

		"an aborted record was called": {AbortedRan, func(_ *History, m *Message) {
			m.Calls = append(m.Calls, Call{Revision: Aborted, Void: true})
		}},
		"an aborted record was journalled": {AbortedRan, func(_ *History, m *Message) {
			m.Attempts = []Row{{1, contract.StatusDLQ, &Payload{Revision: Aborted}}}
		}},

		"recorded before the standby fell behind": {RepeatedStep, func(h *History, _ *Message) {
			h.failOver(305, 310)
			h.Messages[2].deliver(2, 320)
		}},
		"recorded after the failover": {RepeatedStep, func(h *History, _ *Message) {
			h.failOver(250, 260)
			h.Messages[2].call(2, 320, 321)
		}},
		"lost by a synchronous standby": {RepeatedStep, func(h *History, _ *Message) {
			h.strike(Disruptive, Everyone, 305, 310)
			h.Messages[2].deliver(2, 320)
		}},
		"lost once, and repeated twice": {RepeatedStep, func(h *History, _ *Message) {
			h.failOver(290, 310)
			h.Messages[2].deliver(2, 320)
			h.Messages[2].call(2, 330, 331)
		}},
		"lost, and repeated under another key": {RepeatedStep, func(h *History, _ *Message) {
			h.failOver(290, 310)
			h.Messages[2].deliver(2, 320)
			h.Messages[2].Calls[1].KeyAttempt = 1
		}},
		"lost, and repeated out of order": {OutOfOrder, func(h *History, _ *Message) {
			h.failOver(190, 310)
			h.Messages[2].call(2, 320, 321)
			h.Messages[1].call(2, 330, 331)
		}},
		"lost, and an older record has the last word": {OutOfOrder, func(h *History, _ *Message) {
			h.failOver(190, 310)
			h.Messages[1].deliver(2, 320)
		}},

		"a timeout with no silence": {SpentTry, func(_ *History, m *Message) { m.timeOut(90) }},
		"a silent connection was used again": {SpentTry, func(h *History, m *Message) {
			h.silenceTarget(80)
			m.timeOut(90)
			h.Messages[1].timeOut(190)
		}},
		"a repeat of a call that was answered before a silence": {RepeatedStep, func(h *History, m *Message) {
			h.silenceTarget(101)
			m.cutOff(100)
		}},

		"resent to a foreign topic": {ForeignWrite, func(h *History, m *Message) {
			h.Foreign, m.Records = true, 2
			m.mend(110)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			found := check(c.plant)
			assert.Len(t, found.Violations, 1)
			assert.Equal(t, 1, found.Count(c.want), "%v", found.Violations)
		})
	}
}

func TestOnlyAParkedRecordWithoutAKeyMayBeOvertaken(t *testing.T) {
	assert.Empty(t, check(func(_ *History, m *Message) { m.retryLate(Parked, true) }).Violations)
	assert.Equal(t, 2, check(func(_ *History, m *Message) { m.retryLate(Parked, false) }).Count(OutOfOrder))
	assert.Equal(t, 2, check(func(_ *History, m *Message) { m.retryLate(Flaky, true) }).Count(OutOfOrder))
	assert.Equal(t, 1, check(func(_ *History, m *Message) {
		m.retryLate(Parked, true)
		m.Calls[0].Arrived = second(240)
	}).Count(OutOfOrder), "its first try has a place")
}

func TestWhatTheGuaranteesAllowIsCountedApart(t *testing.T) {
	for name, c := range map[string]struct {
		want  Findings
		plant plant
	}{
		"nothing": {Findings{}, func(*History, *Message) {}},
		"skipped while it waited": {Findings{}, func(_ *History, m *Message) {
			*m = Message{Row: Row{Status: contract.StatusFailed}, SkipAsked: true, Skipped: second(50)}
		}},
		"retried after a refusal": {Findings{}, func(_ *History, m *Message) { m.refuseOnce() }},
		"resent to its own topic, after a newer message": {Findings{}, func(_ *History, m *Message) {
			m.Records = 2
			m.mend(250)
		}},
		"resent through the journal": {Findings{}, func(h *History, m *Message) {
			h.Foreign, h.HoldKey, m.Records = true, true, 1
			m.mend(110)
		}},
		"a replacement that failed, and was redone after a newer message": {Findings{}, func(h *History, m *Message) {
			h.HoldKey = true
			m.deliverDraft()
			m.journal(3, contract.StatusDLQ, Correction)
			m.redo(4, 250)
		}},
		"frozen before the draft's call": {Findings{RacedCalls: 1}, func(h *History, m *Message) {
			h.strike(Disruptive, 2, 111, 129)
			m.lateDraft()
		}},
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
		"lost in a failover, and repeated in order": {Findings{CallsAfterLoss: 2, RerunsAfterOther: 2}, func(h *History, _ *Message) {
			h.failOver(190, 310)
			h.Messages[1].deliver(2, 320)
			h.Messages[2].deliver(2, 330)
		}},
		"lost in two failovers": {Findings{CallsAfterLoss: 2, RerunsAfterOther: 2}, func(h *History, _ *Message) {
			h.failOver(290, 310)
			h.Messages[2].deliver(2, 320)
			h.failOver(315, 325)
			h.Messages[2].deliver(2, 330)
		}},
		"an answer lost in a silence": {Findings{}, func(h *History, m *Message) {
			h.silenceTarget(91)
			m.loseAnswer(90)
		}},
		"a timeout for each silence": {Findings{}, func(h *History, m *Message) {
			h.silenceTarget(80)
			m.timeOut(90)
			h.silenceTarget(180)
			h.Messages[1].timeOut(190)
		}},
		"killed before the journal row": {Findings{RerunsAfterKill: 1}, func(h *History, m *Message) {
			h.strike(Fatal, 1, 104, 104)
			m.rerun(2, 110)
		}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, check(c.plant)) })
	}
}
