package certify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"
)

var lowerCaseUUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

var envelopeScenarios = []scenario{
	{name: "envelope/no-headers", rules: "HDR-1 HDR-2 HDR-3 HDR-4 HDR-5 HDR-6 HDR-7 HDR-8", shared: standard, run: func(t *trial) {
		m := t.message().without("x-bip-message-id")
		typed := t.message().with("x-bip-message-id", "  ").with("content-type", "text/csv")
		typed.Key = nil
		t.deliver(m, typed)

		row, other := t.attemptByPayload(m), t.attemptByPayload(typed)
		for _, id := range []string{row.MessageID, other.MessageID} {
			t.check(lowerCaseUUID.MatchString(id), "the id that the adapter chose", "a lower-case UUID", show(id))
		}
		t.equal("attempt", 1, row.Attempt)
		t.equal("schema_version", 1, row.SchemaVersion)
		t.either("correlation_id", row.CorrelationID, m.Key, nil)
		t.either("content_type", row.ContentType, "application/octet-stream", nil)
		t.either("source_system", row.SourceSystem, "unknown", nil)
		t.either("target_system", row.TargetSystem, t.app, nil)
		t.either("correlation_id without a key", other.CorrelationID, other.MessageID, nil)
		t.either("content_type from content-type", other.ContentType, "text/csv", nil)
	}},
	{name: "envelope/case-and-repeats", rules: "HDR-1", shared: standard, run: func(t *trial) {
		m := t.message().without("x-bip-message-id")
		t.deliver(m.also("X-BIP-Message-Id", m.id).also("x-bip-source-system", "first").also("X-Bip-Source-System", " last "))
		t.equal("source_system", " last ", t.log(m.id).SourceSystem)
	}},
	{name: "envelope/numbers", rules: "HDR-7 HDR-8 HDR-11", shared: standard, run: func(t *trial) {
		cases := []struct {
			text             string
			attempt, version int
		}{
			{" 2 ", 2, 2}, {"+2", 2, 2}, {"0", 1, 0}, {"-3", 1, -3}, {"2147483647", 2147483647, 2147483647},
			{"2147483648", 1, 1}, {"2.0", 1, 1}, {"0x2", 1, 1}, {"two", 1, 1}, {"", 1, 1},
		}
		var messages []*message
		for _, c := range cases {
			messages = append(messages, t.message().with("x-bip-attempt", c.text).with("x-bip-schema-version", c.text))
		}
		t.deliver(messages...)
		for i, c := range cases {
			row := t.log(messages[i].id)
			t.equal("attempt for "+show(c.text), c.attempt, row.Attempt)
			t.equal("schema_version for "+show(c.text), c.version, row.SchemaVersion)
		}
	}},
	{name: "envelope/invalid-utf8", rules: "BAD-1", shared: standard, run: func(t *trial) {
		m := t.message()
		t.deliver(m.with("x-bip-message-id", m.id+"\xff\xff"))
		t.equal("message_id", m.id+"\uFFFD\uFFFD", t.attemptByPayload(m).MessageID)
	}},
	{name: "envelope/unstorable-value", rules: "BAD-2 BAD-5 BAD-6", shared: standard, run: func(t *trial) {
		m := t.message().withEnvelope().with("x-bip-source-system", strings.Repeat("s", 1025))
		atLimit := t.message().with("x-bip-source-system", strings.Repeat("s", 1024))
		record := t.send(m)
		t.deliver(atLimit)
		t.refusedEnvelope(m, m.id, record, "x-bip-source-system is 1025 bytes, over the 1024-byte limit")
		t.equal("status with a header of 1,024 bytes", "COMPLETED", t.log(atLimit.id).Status)
	}},
	{name: "envelope/unstorable-id", rules: "BAD-2 BAD-3 BAD-5 BAD-6", shared: standard, run: func(t *trial) {
		m := t.message().with("x-bip-message-id", "nul\x00id")
		record := t.send(m)
		t.awaitCommit(record)
		t.refusedEnvelope(m, positionID(t.app, record), record, "x-bip-message-id contains a NUL byte")
	}},
}

func (t *trial) refusedEnvelope(m *message, id string, record *kgo.Record, cause string) {
	t.equal("handler calls", 0, m.count(handler))
	t.deadLetter(id)
	reason := "The Message Store cannot hold the record's envelope: " + cause + "; the %s did not run" + position(record)
	for _, row := range t.rows(id) {
		t.reduced(row, "DLQ")
		t.equal(row.column("payload_bytes"), m.Value, row.PayloadBytes)
		t.either(row.column("error"), row.Error, fmt.Sprintf(reason, "handler"), fmt.Sprintf(reason, "route"))
	}
}

// reduced checks an outcome that was journalled without its envelope (BAD-5).
func (t *trial) reduced(row journalRow, status string) {
	t.equal(row.column("status"), status, row.Status)
	t.equal(row.column("correlation_id, content_type, source_system and target_system"), nil,
		cmp.Or(row.CorrelationID, row.ContentType, row.SourceSystem, row.TargetSystem))
}

func position(r *kgo.Record) string {
	return fmt.Sprintf(" (record %s/%d@%d)", r.Topic, r.Partition, r.Offset)
}

// positionID is the id of a record whose own cannot be stored (BAD-3).
func positionID(integration string, r *kgo.Record) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "kafka-record\n%s\n%s\n%d\n%d", integration, r.Topic, r.Partition, r.Offset))
	sum[6], sum[8] = sum[6]&0x0f|0x50, sum[8]&0x3f|0x80 // Version 5, and the RFC 4122 variant.
	return uuid.UUID(sum[:16]).String()
}
