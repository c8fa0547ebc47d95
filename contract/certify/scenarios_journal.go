package certify

import (
	"time"
)

const day = 24 * time.Hour

var journalScenarios = []scenario{
	{
		name: "journal/completed", shared: standard,
		rules: "CFG-1 CFG-3 CFG-4 CFG-6 CFG-13 CFG-23 KAF-1 TBL-1 TBL-2 TBL-3 JRN-2 JRN-12 JRN-13 JRN-14 JRN-15 JRN-16 PAY-3 STP-9 DB-1 DB-2",
		run: func(t *trial) {
			m := t.message().withEnvelope()
			t.deliver(m)
			for _, row := range t.rows(m.id) {
				t.equal(row.column("status"), "COMPLETED", row.Status)
				t.equal(row.column("error"), nil, row.Error)
				t.equal(row.column("integration"), t.app, row.Integration)
				t.equal(row.column("attempt"), 1, row.Attempt)
				t.equal(row.column("correlation_id"), "order-17", row.CorrelationID)
				t.equal(row.column("content_type"), "application/json", row.ContentType)
				t.equal(row.column("source_system"), "shop", row.SourceSystem)
				t.equal(row.column("target_system"), "erp", row.TargetSystem)
				t.equal(row.column("schema_version"), 4, row.SchemaVersion)
				t.equal(row.column("auto_redelivered"), false, row.AutoRedelivered)
				t.equal(row.column("auto_redelivery_count"), nil, row.AutoRedeliveryCount)
				t.either(row.column("auto_redelivery_max"), row.AutoRedeliveryMax, 2, nil)
				t.near(row.column("occurred_at"), time.Now(), &row.OccurredAt)
				t.near(row.column("payload_expires_at"), time.Now().Add(30*day), row.PayloadExpiresAt)
				t.captured(row, m.Value)
			}
			attempt := t.attempt(m.id, 1)
			t.check(attempt.RouteID != "", "route_id", "not empty", show(attempt.RouteID))
			t.equal("steps_json", "[]", attempt.StepsJSON)
			t.equal("handler calls", 1, m.count(handler))
			t.equal("DLQ records", 0, len(t.records(t.dlq, m.id)))
		},
	},
	{name: "journal/one-transaction", rules: "JRN-1 JRN-4 DB-5", shared: standard, run: func(t *trial) {
		m := t.message()
		m.failHandler(1, fail, refusal)
		t.deliver(m)
		writes := t.writes(m.id, attemptTable, logTable)
		var sequence []string
		for _, w := range writes {
			sequence = append(sequence, w.Relation+" "+w.Status)
		}
		t.require("rows written", []string{attemptTable + " COMPLETED", logTable + " COMPLETED"}, sequence)
		t.equal("the log row's transaction", writes[0].Transaction, writes[1].Transaction)
		t.equal("lock_timeout", "5s", writes[0].LockTimeout)
		t.oneOf("statement_timeout", writes[0].StatementTimeout, "10s", "15s")
	}},
	{name: "journal/retries", rules: "RTY-1 RTY-2 JRN-13 JRN-14", shared: standard, run: func(t *trial) {
		m := t.message()
		m.failHandler(2, fail, refusal)
		t.deliver(m)
		t.equal("handler calls", 3, m.count(handler))
		for _, row := range t.rows(m.id) {
			t.equal(row.column("status"), "COMPLETED", row.Status)
			t.equal(row.column("error"), nil, row.Error)
			t.equal(row.column("attempt"), 1, row.Attempt)
			t.equal(row.column("auto_redelivered"), true, row.AutoRedelivered)
			t.equal(row.column("auto_redelivery_count"), 2, row.AutoRedeliveryCount)
			t.either(row.column("auto_redelivery_max"), row.AutoRedeliveryMax, 2, 3)
		}
	}},
	{name: "journal/redelivery", rules: "JRN-5 JRN-8 JRN-9 JRN-10 JRN-11", shared: standard, run: func(t *trial) {
		m := t.message().withEnvelope()
		t.deliver(m)
		m.failHandler(always, fail, refusal)
		t.deliver(m.with("x-bip-correlation-id", "order-18").with("x-bip-source-system", "till").with("x-bip-schema-version", "5"))
		t.checkStatus(m.id, "DLQ")
		log, attempt := t.log(m.id), t.attempt(m.id, 1)
		t.equal(log.column("schema_version"), 5, log.SchemaVersion)
		t.either(log.column("correlation_id"), log.CorrelationID, "order-17", "order-18")
		t.equal(attempt.column("correlation_id"), "order-18", attempt.CorrelationID)
		t.either(attempt.column("source_system"), attempt.SourceSystem, "shop", "till")

		m.stopFailing()
		t.deliver(m)
		t.checkStatus(m.id, "COMPLETED")
		t.equal("error after a success", nil, t.log(m.id).Error)
		t.equal("attempt rows", 1, len(t.attempts(m.id)))
	}},
	{name: "journal/older-attempt", rules: "JRN-6 HDR-7", shared: standard, run: func(t *trial) {
		m := t.message().with("x-bip-attempt", "3")
		t.deliver(m)
		const wholeRow = "SELECT l::text FROM bip_message_log l WHERE message_id = $1"
		t.require("last_attempt", 3, t.log(m.id).Attempt)
		before := value[string](t, wholeRow, m.id)
		m.failHandler(always, fail, refusal)
		t.deliver(m.with("x-bip-attempt", "2"))
		t.equal("status of attempt 2", "DLQ", t.attempt(m.id, 2).Status)
		t.equal("status of the log row", "COMPLETED", t.log(m.id).Status)
		t.equal("the log row is unchanged", true, before == value[string](t, wholeRow, m.id))
	}},
	{name: "journal/awkward-errors", rules: "JRN-17 BAD-8", shared: standard, run: func(t *trial) {
		blank, nul := t.message(), t.message()
		blank.failHandler(always, fail, "")
		nul.failHandler(always, fail, "before\x00after")
		t.deliver(blank, nul)
		text := t.log(blank.id).Error
		t.check(text != nil && *text != "", "error of a failure without text", "some text", show(text))
		t.contains("error with a NUL", "before\uFFFDafter", t.log(nul.id).Error)
	}},
	{name: "journal/id-of-another-integration", rules: "JRN-18", shared: standard, run: func(t *trial) {
		m := t.message()
		t.journalElsewhere(m.id)
		t.deliver(m)
		t.either("integration of the first row", t.log(m.id).Integration, otherIntegration, t.app)
		// One adapter overwrites the rows; Waybill uses a scoped id or dead-letters.
		journalled := value[bool](t, "SELECT EXISTS (SELECT FROM bip_message_attempt WHERE payload_bytes = $1)", m.Value)
		t.equal("the message is journalled or dead-lettered", true, journalled || len(t.records(t.dlq, m.id)) > 0)
	}},
}

const otherIntegration = "another-integration"

// journalElsewhere writes the rows of a replayable message that another
// integration has dead-lettered.
func (t *trial) journalElsewhere(id string) {
	const columns = `message_id, integration, schema_version, status, error, occurred_at, payload_storage, payload_bytes,
		payload_size_bytes, payload_expires_at, replayable`
	const values = `$1, $2, 1, 'DLQ', 'theirs', now(), 'postgres_inline', 'theirs', 6, now() + interval '1 day', true`
	t.exec(`INSERT INTO bip_message_attempt (`+columns+`, attempt, route_id) VALUES (`+values+`, 1, 'theirs')`, id, otherIntegration)
	t.exec(`INSERT INTO bip_message_log (`+columns+`, last_attempt) VALUES (`+values+`, 1)`, id, otherIntegration)
}

func (t *trial) captured(row journalRow, payload []byte) {
	t.equal(row.column("payload_storage"), "postgres_inline", row.PayloadStorage)
	t.equal(row.column("payload_bytes"), string(payload), row.PayloadBytes)
	t.equal(row.column("payload_size_bytes"), len(payload), row.PayloadSizeBytes)
	t.equal(row.column("replayable"), true, row.Replayable)
	t.equal(row.column("replay_disabled_reason"), nil, row.ReplayDisabledReason)
}

func (t *trial) notCaptured(row journalRow, payload []byte, reason string) {
	t.equal(row.column("payload_storage"), "metadata_only", row.PayloadStorage)
	t.equal(row.column("payload_bytes"), nil, row.PayloadBytes)
	t.equal(row.column("payload_size_bytes"), len(payload), row.PayloadSizeBytes)
	t.equal(row.column("payload_expires_at"), nil, row.PayloadExpiresAt)
	t.equal(row.column("replayable"), false, row.Replayable)
	t.equal(row.column("replay_disabled_reason"), reason, row.ReplayDisabledReason)
}
