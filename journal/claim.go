package journal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
)

// A claim is an id's row in waybill_message. It makes the id this integration's,
// and describes the record that a resend would repeat.

var entryID = textColumn("message_id", func(e *Entry) string { return e.ID })

// claim inserts the claims, and returns the entries whose history has to be read.
func (w *Writer) claim(ctx context.Context, entries []*Entry) ([]*Entry, error) {
	rows := firstOfEachID(entries)
	var facts []string
	anyResent := slices.ContainsFunc(rows, func(e *Entry) bool { return e.Envelope.Replay })
	err := w.insertOrUpsert(!anyResent, func(plain bool) (err error) {
		facts, err = w.insertClaims(ctx, rows, plain)
		return err
	})
	var seenIDs []string
	var now string
	var resendWaits bool
	for _, fact := range facts {
		switch kind, value, _ := strings.Cut(fact, " "); kind {
		case "seen":
			seenIDs = append(seenIDs, value)
		case "now":
			now = value
		case "resend-waits":
			resendWaits = true
		}
	}
	slices.Sort(seenIDs)
	var seen []*Entry
	for _, e := range entries {
		e.ResendWaits, e.receivedAt = resendWaits, cmp.Or(e.receivedAt, now)
		_, found := slices.BinarySearch(seenIDs, e.ID)
		differs := e.FirstInMemory != Digest{} && e.FirstInMemory != e.Digest
		if found || differs || e.Envelope.Replay || strings.Contains(e.ID, ":") {
			seen = append(seen, e)
		}
	}
	return seen, err
}

// insertClaims claims the new ids, and returns facts: "seen ID" for each id that some
// table has already, "now TIME", and "resend-waits" if the inbox has a single resend.
func (w *Writer) insertClaims(ctx context.Context, rows []*Entry, plain bool) ([]string, error) {
	s := newStatement()
	s.keepPlan = true
	ids := array(s, rows, entryID)
	s.with("logged", `SELECT message_id FROM bip_message_log WHERE message_id = ANY(%s)`, ids)
	seen, others := `SELECT message_id FROM logged`, ""
	if w.config.Needs.Ledger {
		seen += ` UNION SELECT message_id FROM bip_step_outcome WHERE message_id = ANY(` + ids + `)`
	}
	if w.db.OwnTables() {
		integration := s.text(w.config.Integration)
		s.with("claimed", `
			INSERT INTO waybill_message (integration, message_id, original_id, received_at, %[1]s)
			SELECT %[2]s, message_id, nullif(original_id, ''), coalesce(nullif(received_at, '')::timestamptz, now()), %[3]s FROM %[4]s
			WHERE message_id NOT IN (TABLE logged) %[5]s`,
			originColumns, integration, originValues, w.originRows(s, rows),
			unless(plain, `ON CONFLICT DO NOTHING RETURNING message_id`))
		seen += unless(plain, ` UNION (SELECT unnest(`+ids+`) EXCEPT SELECT message_id FROM claimed)`)
		others = ` UNION ALL SELECT 'now ' || (to_json(now()) #>> '{}')
			UNION ALL (SELECT 'resend-waits' FROM waybill_inbox WHERE integration = ` + integration + ` AND single LIMIT 1)`
		w.addConflicts(s, rows)
	}
	query := `SELECT 'seen ' || message_id FROM (` + seen + `) seen` + others
	return w.db.run(ctx, s, query)
}

var conflictColumns = []column[*Entry]{entryID, textColumn("reused_id", func(e *Entry) string { return e.Conflict.ReusedID })}

// addConflicts lets the producer's id find the entries that reused it.
func (w *Writer) addConflicts(s *statement, entries []*Entry) {
	if rows := filter(entries, func(e *Entry) bool { return e.Conflict != nil }); len(rows) > 0 {
		s.with("conflicts", `
			INSERT INTO waybill_conflict (message_id, integration, reused_id)
			SELECT message_id, %s, reused_id FROM %s ON CONFLICT DO NOTHING`,
			s.text(w.config.Integration), table(s, rows, conflictColumns))
	}
}

// upsertClaims makes the claims of ids that came again describe these records. An
// id that another adapter journalled gets its claim here, dated as its first attempt.
func (w *Writer) upsertClaims(ctx context.Context, entries []*Entry) error {
	latestFirst := slices.Clone(entries)
	slices.Reverse(latestFirst)
	s := newStatement()
	s.with("fresh", `SELECT * FROM %s`, w.originRows(s, firstOfEachID(latestFirst)))
	_, err := w.db.run(ctx, s, `
		INSERT INTO waybill_message AS t (integration, message_id, original_id, received_at, `+originColumns+`)
		SELECT `+s.text(w.config.Integration)+`, message_id, nullif(original_id, ''),
			coalesce((SELECT min(occurred_at) FROM bip_message_attempt a WHERE a.message_id = fresh.message_id), now()), `+originValues+`
		FROM fresh
		ON CONFLICT (message_id) DO UPDATE
		SET (`+recordColumns+`) = (`+qualify("EXCLUDED", recordColumns)+`), fingerprint = coalesce(EXCLUDED.fingerprint, t.fingerprint)
		WHERE t.erased_at IS NULL AND t.integration = EXCLUDED.integration`)
	return err
}

const (
	recordColumns = `event_type, topic, kafka_partition, kafka_offset, record_key, key_hash, headers, withheld_headers, value_is_null`
	originColumns = recordColumns + `, fingerprint`
	originValues  = `nullif(event_type, ''), topic, kafka_partition, kafka_offset, record_key,
		CASE WHEN record_key IS NOT NULL THEN key_hash END, headers, nullif(withheld_headers, '')::jsonb, value_is_null, nullif(fingerprint, 0)`
)

func (w *Writer) originRows(s *statement, rows []*Entry) string {
	return table(s, rows, []column[*Entry]{
		entryID,
		textColumn("original_id", func(e *Entry) string {
			if e.ID == e.Envelope.MessageID {
				return ""
			}
			return e.Envelope.MessageID
		}),
		textColumn("received_at", func(e *Entry) string { return e.receivedAt }),
		textColumn("event_type", func(e *Entry) string { return e.EventType }),
		textColumn("topic", func(e *Entry) string { return e.Record.Topic }),
		intColumn("kafka_partition", func(e *Entry) int32 { return e.Record.Partition }),
		intColumn("kafka_offset", func(e *Entry) int64 { return e.Record.Offset }),
		bytesColumn("record_key", func(e *Entry) []byte { return e.Record.Key }),
		intColumn("key_hash", func(e *Entry) int64 { return keyHash(e.Record.Key) }),
		boolColumn("value_is_null", func(e *Entry) bool { return e.Record.Value == nil }),
		intColumn("fingerprint", w.fingerprint),
		textColumn("withheld_headers", func(e *Entry) string {
			return namesJSON(contract.CredentialNames(contract.ProducerHeaders(e.Record.Headers), w.config.KeepHeaders))
		}),
		bytesColumn("headers", func(e *Entry) []byte {
			if w.config.Payloads.Withholds(0) != "" {
				return nil
			}
			return encodeHeaders(contract.WithoutCredentials(contract.ProducerHeaders(e.Record.Headers), w.config.KeepHeaders))
		}),
	})
}

// namesJSON gives "" for no names.
func namesJSON(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return jsonText(names)
}

// firstOfEachID sorts by id, so that all writers lock rows in one order.
func firstOfEachID(entries []*Entry) []*Entry {
	rows := slices.Clone(entries)
	slices.SortStableFunc(rows, func(a, b *Entry) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(rows, func(a, b *Entry) bool { return a.ID == b.ID })
}
