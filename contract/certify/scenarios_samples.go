package certify

import "slices"

// MaxSampleBytes keeps a sample and its headers within a broker's default limit,
// and within what an adapter captures by default.
const MaxSampleBytes = 1_000_000 - 4096

// sampleScenarios certify a handler that takes no instructions. Each has an
// adapter to itself, so that every call to the suite's target is its own.
func sampleScenarios(samples []Sample) []scenario {
	var scenarios []scenario
	for _, sample := range samples {
		scenarios = append(scenarios, scenario{
			name: "sample/" + sample.Name, rules: "JRN-2 JRN-5 PAY-3 STP-3 STP-9 RSD-1 RSD-5 RSD-9 RSD-10 RSD-13",
			run: func(t *trial) { t.certifySample(sample) },
		})
	}
	return scenarios
}

func (t *trial) certifySample(sample Sample) {
	t.start()
	m := t.messageWith(append([]byte{}, sample.Payload...)) // nil is an empty payload, and no tombstone
	if sample.ContentType != "" {
		m.with("x-bip-content-type", sample.ContentType)
	}
	t.deliver(m)
	first := t.attempt(m.id, 1)
	t.equal("error", nil, first.Error)
	t.require("status", "COMPLETED", first.Status)
	t.captured(t.log(m.id), m.Value)

	var skipped []string
	for _, step := range t.observed(first) {
		if step.Status == "DELIVERED" {
			t.equal("ledger: status of "+step.Step, "DELIVERED", one(t, "ledger rows of "+step.Step, t.ledgerRows(step.IdempotencyKey)).Status)
			skipped = append(skipped, step.Step+" SKIPPED")
		}
	}
	slices.Sort(skipped) // A handler may run its steps in parallel.
	calls := t.target.writeCount()
	repeatsNothing := func(when string, attempt int) {
		t.checkStatus(m.id, "COMPLETED")
		trail := t.stepSummary(t.attempt(m.id, attempt))
		slices.Sort(trail)
		t.equal("steps of the "+when, skipped, trail)
		t.equal("calls to the suite's target after the "+when, calls, t.target.writeCount())
	}

	t.crash() // What the handler remembers in memory must not be what stops a repeat.
	t.start()
	t.deliver(m)
	repeatsNothing("redelivery", 1)
	t.equal("value of the replay", string(m.Value), string(t.redeliver(m.id, "").Value))
	t.equal("audit: status", "PUBLISHED", t.audit(m.id).Status)
	repeatsNothing("resend", 2)
}
