package certify

import (
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const recordDataState = "22021"

var storeScenarios = []scenario{
	{name: "store/rejects-a-record", rules: "BAD-4 BAD-5 BAD-6 PAY-6 DB-4", run: func(t *trial) {
		t.start()
		t.inject(fault{table: attemptTable, match: rowPattern{CorrelationID: "order-17"}, sqlstate: recordDataState})
		done, failed, neighbour := t.message().withEnvelope(), t.failing().withEnvelope(), t.message()
		record := t.send(done)
		t.deliver(failed, neighbour)
		t.reduced(t.log(done.id), "COMPLETED")
		t.contains("error", recordDataState, t.log(done.id).Error)
		t.contains("error", position(record), t.log(done.id).Error)
		t.equal("DLQ records of the message that succeeded", 0, len(t.records(t.dlq, done.id)))
		t.reduced(t.log(failed.id), "DLQ")
		t.deadLetter(failed.id)
		t.equal("error of the neighbour", nil, t.log(neighbour.id).Error)

		bare := t.message()
		t.inject(fault{table: attemptTable, match: rowPattern{MessageID: bare.id, Storage: "postgres_inline"}, sqlstate: recordDataState})
		t.deliver(bare)
		t.notCaptured(t.log(bare.id), bare.Value, "the record's envelope values could not be stored")
	}},
	{name: "store/rejects-every-record", rules: "BAD-7", run: func(t *trial) {
		t.start()
		t.inject(fault{table: attemptTable, match: rowPattern{CorrelationID: "order-17"}, sqlstate: recordDataState})
		for range 3 {
			t.deliver(t.message().withEnvelope())
		}
		fourth := t.message().with("x-bip-correlation-id", "order-18")
		refusing := t.inject(fault{table: attemptTable, match: rowPattern{CorrelationID: "order-18"}, sqlstate: recordDataState})
		record := t.send(fourth)
		t.heldBack(refusing, record)
		t.linger()
		t.equal("attempt rows of the fourth record", 0, len(t.attempts(fourth.id)))
		refusing.lift()
		t.settle(record)
		t.equal("correlation_id of the fourth record", "order-18", t.log(fourth.id).CorrelationID)
	}},
	{name: "store/extended-and-confined", rules: "TBL-8 CHK-4 DB-3", run: func(t *trial) {
		t.exec(extendedSchema)
		for _, table := range []string{logTable, attemptTable, auditTable} {
			t.exec("ALTER TABLE " + table + " ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON " + table + " USING (integration = '" + t.app + "')")
		}
		t.start()
		m := t.stepping("a")
		t.deliver(m)
		t.redeliver(m.id, "")
		t.ends(m.id, "COMPLETED")
		t.equal("steps of attempt 2", []string{"a SKIPPED"}, t.trail(t.attempt(m.id, 2)))
		hidden := unique()
		t.journalElsewhere(hidden)
		t.equal("resend of a row that the role cannot see", http.StatusNotFound, t.resend(hidden, "").code)
	}},
}

const extendedSchema = `
	ALTER TABLE bip_message_log ADD payload_ref text, ADD payload_sha256 text;
	ALTER TABLE bip_message_attempt ADD payload_ref text, ADD payload_sha256 text;
	ALTER TABLE bip_step_outcome ADD checkpoint_storage text, ADD checkpoint_body_encoding text,
		ADD checkpoint_body_bytes bytea, ADD checkpoint_body_size_bytes bigint, ADD checkpoint_body_ref text,
		ADD checkpoint_body_sha256 text, ADD checkpoint_content_type text, ADD checkpoint_expires_at timestamptz,
		ADD checkpoint_headers_json jsonb NOT NULL DEFAULT '{}', ADD checkpoint_properties_json jsonb NOT NULL DEFAULT '{}'`

var startupScenarios = []scenario{
	{name: "startup/newer-contract", rules: "CHK-1 TBL-6", run: func(t *trial) {
		t.exec("INSERT INTO bip_contract (contract_major, contract_version) VALUES (2, '2.0.0')")
		t.refusesToStart("with contract major 2")
	}},
	{name: "startup/missing-column", rules: "CHK-4", run: func(t *trial) {
		t.exec("ALTER TABLE bip_message_attempt DROP route_id")
		t.refusesToStart("without the column route_id")
		t.equal("the output names the column", true, strings.Contains(t.output(), "route_id"))
	}},
	{name: "startup/no-contract-row", rules: "CHK-2", run: func(t *trial) {
		for _, change := range []string{"DELETE FROM bip_contract", "DROP TABLE bip_contract"} {
			t.exec(change)
			t.start()
			t.equal("status after "+change, "COMPLETED", t.log(t.completed().id).Status)
			t.crash()
		}
	}},
	{name: "startup/contract-unreadable", rules: "CHK-3", run: func(t *trial) {
		t.exec("REVOKE SELECT ON bip_contract FROM " + t.site.role)
		m := t.message()
		record := t.send(m)
		t.launch()
		t.need("the adapter connects to Postgres", func() bool {
			return value[bool](t, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = $1)", t.site.role)
		})
		t.linger()
		t.equal("handler calls while bip_contract is unreadable", 0, m.count(handler))
		t.exec("GRANT SELECT ON bip_contract TO " + t.site.role)
		t.settle(record)
		t.ends(m.id, "COMPLETED")
	}},
	{name: "startup/bad-settings", rules: "CFG-11 CFG-12 CFG-13 CFG-18 CFG-19 CFG-20", run: func(t *trial) {
		for _, settings := range []string{
			"PAYLOAD_MODE=everything", "PAYLOAD_MAX_BYTES=-1", "PAYLOAD_RETENTION_DAYS=-1", "KAFKA_SECURITY_PROTOCOL=PIGEON",
			"KAFKA_SECURITY_PROTOCOL=SASL_PLAINTEXT",
			"KAFKA_SECURITY_PROTOCOL=SASL_PLAINTEXT KAFKA_SASL_MECHANISM=ROT13 KAFKA_SASL_USERNAME=u KAFKA_SASL_PASSWORD=p",
		} {
			var env []string
			for setting := range strings.FieldsSeq(settings) {
				env = append(env, storeSetting+setting)
			}
			t.refusesToStart("with "+settings, env...)
		}
	}},
}

// refusesToStart checks that the adapter exits with an error and leaves a waiting
// record alone.
func (t *trial) refusesToStart(when string, env ...string) {
	m := t.message()
	t.send(m)
	t.launch(env...)
	t.process.mayExit = true
	t.need("the adapter exits "+when, func() bool { return t.process.exited() || m.count(handler) > 0 })
	t.require("handler calls "+when, 0, m.count(handler))
	code := t.exitCode()
	t.check(code != 0, "exit code "+when, "not 0", show(code))
}

// inTransaction produces a message in a transaction of its own.
func (t *trial) inTransaction(m *message, end kgo.TransactionEndTry) {
	client, err := newKafkaClient(t.site.brokers, kgo.TransactionalID(t.app+"-"+unique()))
	t.must(err, "make a transactional producer")
	defer client.Close()
	record := m.Record
	t.must(client.BeginTransaction(), "begin a transaction")
	t.must(client.ProduceSync(t.ctx, &record).FirstErr(), "produce in a transaction")
	t.must(client.EndTransaction(t.ctx, end), "end a transaction")
}
