package certify

import "time"

var dlqScenarios = []scenario{
	{name: "dlq/record", rules: "CFG-5 HDR-12 JRN-2 RTY-1 DLQ-2 DLQ-3 DLQ-4", shared: standard, run: func(t *trial) {
		m := t.failing().with("x-order-source", "web").with("x-bip-redo-steps", `["a"]`)
		t.deliver(m)
		t.either("handler calls", m.count(handler), 3, 4)
		for _, row := range t.rows(m.id) {
			t.equal(row.column("status"), "DLQ", row.Status)
			t.contains(row.column("error"), refusal, row.Error)
		}
		record, h := t.deadLetter(m.id)
		t.equal("value", m.Value, record.Value)
		t.either("key", record.Key, m.id, m.Key)
		t.contains("x-bip-error", refusal, h.get("x-bip-error"))
		at, _ := time.Parse(time.RFC3339Nano, h["x-bip-dlq-at"]) // The schema has judged its form.
		t.near("x-bip-dlq-at", time.Now(), &at)
		t.equal("the producer's own header", "web", h.get("x-order-source"))
		t.equal("x-bip-attempt, which the input lacked", nil, h.get("x-bip-attempt"))
		t.either("x-bip-source-system", h.get("x-bip-source-system"), "unknown", nil)
		t.either("x-bip-redo-steps", h.get("x-bip-redo-steps"), nil, `["a"]`)
	}},
	{name: "dlq/credentials-masked", rules: "MSK-1 MSK-2", shared: standard, run: func(t *trial) {
		masked := []string{"authorization", "cookie", "x-api-key", "license_key", "x-session-id", "x-hub-signature", "db-password"}
		kept := []string{"idempotency-key", "keyboard", "traceparent"}
		m := t.failing().with("X-Access-Token", "hunter2")
		for _, name := range append(masked, kept...) {
			m.with(name, "hunter2")
		}
		t.deliver(m)
		_, h := t.deadLetter(m.id)
		for _, name := range append(masked, "x-access-token") {
			t.equal(name, "xxxxxx", h.get(name))
		}
		for _, name := range kept {
			t.equal(name, "hunter2", h.get(name))
		}
	}},
	{name: "dlq/bytes-as-consumed", rules: "PAY-1 DLQ-2 BAD-1", shared: standard, run: func(t *trial) {
		m := t.messageWith([]byte("\x00\xff\xfe binary " + unique()))
		m.edit(func() { m.plan.OverwritePayload = true })
		m.failHandler(always, fail, refusal)
		t.deliver(m)
		t.awaitCall(m, handler)
		t.equal("what the handler got", m.Value, m.calls(handler)[0].request.Payload)
		for _, row := range t.rows(m.id) {
			t.captured(row, m.Value)
		}
		record, _ := t.deadLetter(m.id)
		t.equal("DLQ value", m.Value, record.Value)
	}},
}
