package certify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// heldBack waits until the adapter has met a fault twice, so that it has had to
// decide what to do about it, and checks that it has not given the record up.
func (t *trial) heldBack(f activeFault, record *kgo.Record) {
	t.waitFor("the adapter tries the write again", func() bool { return f.hits() >= 2 || t.committed(record) })
	t.require("the offset is committed while the write fails", false, t.committed(record))
}

var commitScenarios = []scenario{
	{name: "commit/after-journal", rules: "KAF-2 KAF-3 JRN-3 JRN-4 RTY-4 DLQ-1 DB-4", run: func(t *trial) {
		m, next := t.message(), t.message()
		refusing := t.inject(fault{table: logTable, match: rowPattern{MessageID: m.id}})
		record := t.send(m) // Before the group exists: it must start at the earliest record.
		last := t.send(next)
		t.start()
		t.heldBack(refusing, record)
		t.equal("attempt rows while the log row is refused", 0, len(t.attempts(m.id)))

		t.crash()
		refusing.remove()
		t.start()
		t.awaitCommit(last)
		t.checkStatus(m.id, "COMPLETED")
		t.checkStatus(next.id, "COMPLETED")
		t.equal("DLQ records", 0, len(t.records(t.dlq, m.id)))
	}},
	{name: "commit/dlq-before-journal", rules: "DLQ-1 JRN-2", run: func(t *trial) {
		t.start()
		m := t.failing()
		refusing := t.inject(fault{table: attemptTable, match: rowPattern{MessageID: m.id}})
		record := t.send(m)
		t.waitFor("the adapter tries to journal the failure", func() bool { return refusing.hits() > 0 })
		t.require("the DLQ has the record before the journal does", true, len(t.records(t.dlq, m.id)) > 0)
		t.heldBack(refusing, record)
		refusing.remove()
		t.awaitCommit(record)
		t.checkStatus(m.id, "DLQ")
	}},
	{name: "commit/dlq-refuses", rules: "DLQ-1 DLQ-5 JRN-2 JRN-3", run: func(t *trial) {
		t.limitTopic(t.dlq, refuseAll)
		t.start()
		m := t.failing()
		record := t.send(m)
		t.waitFor("the handler uses up its tries", func() bool { return m.count(handler) >= 3 })
		t.waitBriefly(func() bool { return t.committed(record) })
		t.require("the offset is committed", false, t.committed(record))
		for _, row := range t.attempts(m.id) {
			t.equal("status of a row written meanwhile", "FAILED", row.Status)
		}
		t.limitTopic(t.dlq, acceptAll)
		t.awaitCommit(record)
		t.checkStatus(m.id, "DLQ")
		t.deadLetter(m.id)
	}},
	{name: "commit/warning", rules: "DB-6", run: func(t *trial) {
		t.start()
		m := t.message()
		release := m.hold(handler)
		record := t.send(m)
		t.awaitCall(m, handler)
		// As when the synchronous standby is away: every write is committed here, with a
		// warning. Reading the row back proves nothing; only a later clean write does.
		warning := t.inject(fault{table: anyTable, sqlstate: "01000", atCommit: true})
		release()
		t.waitFor("the adapter journals the message", func() bool { return len(t.attempts(m.id)) > 0 })
		t.waitBriefly(func() bool { return t.committed(record) })
		t.require("the offset is committed while every commit warns", false, t.committed(record))
		warning.remove()
		t.awaitCommit(record)
		t.checkStatus(m.id, "COMPLETED")
	}},
	{name: "commit/kill-between-steps", rules: "KAF-3 STP-1 STP-3 STP-4", run: func(t *trial) {
		t.start()
		m := t.stepping("a", "b")
		release := m.hold("b")
		record := t.send(m)
		t.awaitCall(m, "b")
		t.crash()
		release()
		t.require("the offset is committed", false, t.committed(record))
		t.start()
		t.awaitCommit(record)
		t.checkStatus(m.id, "COMPLETED")
		t.equal("calls of the recorded step", 1, m.count("a"))
		t.require("calls of the interrupted step", 2, m.count("b"))
		t.equal("Idempotency-Key of the repeat", m.calls("b")[0].key, m.calls("b")[1].key)
	}},
	{name: "commit/ledger-refuses", rules: "STP-12 STP-13 RTY-4", run: func(t *trial) {
		t.start()
		m := t.message()
		m.runStep(plannedStep{ID: "a", URL: m.stepURL("a"), IgnoreFailure: true})
		m.runSteps("b")
		refusing := t.inject(fault{table: ledgerTable, match: rowPattern{StepID: "a", Status: "DELIVERED"}})
		record := t.send(m)
		t.heldBack(refusing, record)
		t.equal("calls of the next step meanwhile", 0, m.count("b"))
		refusing.remove()
		t.awaitCommit(record)
		t.checkStatus(m.id, "COMPLETED")
		t.equal("calls of steps a and b", []int{1, 1}, []int{m.count("a"), m.count("b")})
		for _, w := range t.writes(m.id, ledgerTable) {
			t.equal("status written to the ledger", "DELIVERED", w.Status)
		}
		t.equal("DLQ records", 0, len(t.records(t.dlq, m.id)))
	}},
	{name: "group/offers-range", rules: "KAF-6 CFG-6", run: func(t *trial) {
		t.start()
		// It reads another topic, so that it takes no partition from the adapter.
		member, err := newKafkaClient(t.testbed.brokers, kgo.ConsumerGroup(t.app), kgo.ConsumeTopics(t.dlq),
			kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(time.Second))
		t.must(err, "make a consumer")
		defer member.Close()
		t.expect("a member that offers only range can join the group", func() bool { return t.members() == 2 })
		t.checkStatus(t.completed().id, "COMPLETED")
	}},
}
