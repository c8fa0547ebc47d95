package certify

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	storeSetting       = "BASIS_MESSAGE_STORE_"
	metadataOnlyReason = "payload storage mode is metadata-only"
)

var tuned = &setup{name: "tuned", env: []string{storeSetting + "PAYLOAD_MAX_BYTES=64", storeSetting + "PAYLOAD_RETENTION_DAYS=0"}}

var policyScenarios = []scenario{
	{name: "payload/empty-and-null", rules: "KAF-7 PAY-3", shared: standard, run: func(t *trial) {
		empty, null := t.messageWith([]byte{}), t.messageWith(nil)
		t.deliver(empty, null)
		for _, m := range []*message{empty, null} {
			t.checkStatus(m.id, "COMPLETED")
			t.captured(t.log(m.id), nil)
		}
	}},
	{name: "payload/expiry-cap", rules: "PAY-4", shared: standard, run: func(t *trial) {
		m := t.completed()
		t.updateRows(m.id, "occurred_at = now() - interval '45 days'")
		t.deliver(m.with("x-bip-attempt", "2"))
		rows := t.rows(m.id)
		t.near("expiry, 60 days after the first receipt", time.Now().Add(15*day), rows[0].PayloadExpiresAt)
		t.equal("expiry of the attempt row", rows[0].PayloadExpiresAt, rows[1].PayloadExpiresAt)
	}},
	{name: "payload/size-limit", rules: "CFG-12 PAY-1 PAY-2", shared: tuned, run: func(t *trial) {
		fits, over := t.messageWith(fmt.Appendf(nil, "%64s", unique())), t.messageWith(fmt.Appendf(nil, "%65s", unique()))
		t.deliver(fits, over)
		t.equal("size of the payload that fits", 64, t.log(fits.id).PayloadSizeBytes)
		t.equal("payload_storage at the limit", "postgres_inline", t.log(fits.id).PayloadStorage)
		for _, row := range t.rows(over.id) {
			t.notCaptured(row, over.Value, "payload exceeds max inline size")
		}
		// Waybill knows the record's position, where it has its own tables, and reads it from there.
		knowsPosition := t.testbed.opts.Tables == AllTables
		if a := t.resend(over.id, ""); knowsPosition && (t.strict() || a.code != http.StatusConflict) {
			t.equal("resend: HTTP status", http.StatusAccepted, a.code)
			t.equal("value of the replay", over.Value, t.replay(over.id, 2).Value)
		} else {
			t.refused(over.id, "", "payload exceeds max inline size")
		}
	}},
	{name: "payload/zero-retention", rules: "CFG-13 PAY-5", shared: tuned, run: func(t *trial) {
		m := t.completed()
		t.near("payload_expires_at", time.Now(), t.log(m.id).PayloadExpiresAt)
		t.refused(m.id, "", "Payload has expired.")
	}},
	{name: "payload/capture-off", rules: "CFG-11 PAY-1 PAY-2 DLQ-2", run: func(t *trial) {
		t.start(storeSetting + "PAYLOAD_MODE=metadata-only")
		marker := unique()
		m := t.messageWith([]byte("confidential " + marker))
		m.failHandler(always, fail, refusal)
		t.deliver(m)
		for _, row := range t.rows(m.id) {
			t.notCaptured(row, m.Value, metadataOnlyReason)
		}
		t.equal("tables that hold the payload", []string{}, t.tablesWith(marker))
		record, _ := t.deadLetter(m.id)
		t.equal("DLQ value", m.Value, record.Value)
		t.refused(m.id, "", metadataOnlyReason)
	}},
	{name: "payload/mode-switch", rules: "CFG-11 PAY-5 JRN-11", run: func(t *trial) {
		t.start(storeSetting + "PAYLOAD_MODE=postgres-inline")
		m := t.completed()
		t.crash()
		t.start(storeSetting + "PAYLOAD_MODE=metadata-only")
		t.captured(t.log(m.id), m.Value)
		t.equal("value of the replay", m.Value, t.redeliver(m.id, "").Value)
		for _, row := range t.rows(m.id) {
			t.notCaptured(row, m.Value, metadataOnlyReason)
		}
		t.captured(t.attempt(m.id, 1), m.Value)
	}},
}

// tablesWith searches every column of every table for a text, also as bytes.
func (t *trial) tablesWith(text string) []string {
	var found []string
	for _, table := range value[[]string](t, `SELECT array_agg(quote_ident(tablename)) FROM pg_tables WHERE schemaname = 'public'`) {
		rows := value[string](t, `SELECT coalesce(string_agg(r::text, ' '), '') FROM `+table+` r`)
		if strings.Contains(rows, text) || strings.Contains(rows, fmt.Sprintf("%x", text)) {
			found = append(found, table)
		}
	}
	return found
}
