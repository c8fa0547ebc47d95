package writer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// A claim is an id's row in waybill_message. It makes the id this integration's,
// and describes the record that a resend would repeat.

var entryID = sqlbuild.IDColumn(func(e *model.Entry) model.ID { return e.ID })

// claim inserts the claims, and returns the entries whose history has to be read.
func (w *Writer) claim(ctx context.Context, entries []*model.Entry, result *Admission) ([]*model.Entry, error) {
	rows := firstOfEachID(entries)
	var facts []string
	anyResent := slices.ContainsFunc(rows, func(e *model.Entry) bool { return e.Envelope.Replay })
	err := w.insertOrUpsert(!anyResent, func(insertOnly bool) (err error) {
		facts, err = w.insertClaims(ctx, rows, insertOnly)
		return err
	})
	var seenIDs []model.ID
	var now string
	for _, fact := range facts {
		switch kind, value, _ := strings.Cut(fact, " "); kind {
		case "seen":
			seenIDs = append(seenIDs, model.ID(value))
		case "now":
			now = value
		case "resend-waits":
			result.ResendWaits = true
		}
	}
	slices.Sort(seenIDs)
	var seen []*model.Entry
	for _, e := range entries {
		e.ReceivedAt = cmp.Or(e.ReceivedAt, now)
		_, found := slices.BinarySearch(seenIDs, e.ID)
		differs := e.FirstInMemory != model.Digest{} && e.FirstInMemory != e.Digest
		if found || differs || e.Envelope.Replay || strings.Contains(string(e.ID), ":") {
			seen = append(seen, e)
		}
	}
	return seen, err
}

// insertClaims claims the new ids, and returns facts: "seen ID" for each id that some
// table has already, "now TIME", and "resend-waits" if the inbox has a single resend.
func (w *Writer) insertClaims(ctx context.Context, rows []*model.Entry, insertOnly bool) ([]string, error) {
	s := sqlbuild.New()
	s.KeepPlan = true
	ids := sqlbuild.Array(s, rows, entryID)
	s.With("logged", `SELECT message_id FROM bip_message_log WHERE message_id = ANY(%s)`, ids)
	seen := `SELECT message_id FROM logged`
	others := ""
	if w.config.Needs.Ledger {
		seen += ` UNION SELECT message_id FROM bip_step_outcome WHERE message_id = ANY(` + ids + `)`
	}
	if w.db.Features().Origins {
		integration := s.Text(w.config.Integration)
		s.With("claimed", `
			INSERT INTO waybill_message (integration, message_id, original_id, received_at, %[1]s)
			SELECT %[2]s, message_id, nullif(original_id, ''), coalesce(nullif(received_at, '')::timestamptz, now()), %[3]s FROM %[4]s
			WHERE message_id NOT IN (TABLE logged) %[5]s`,
			originColumns, integration, originValues, w.originRows(s, rows),
			sqlbuild.Unless(insertOnly, `ON CONFLICT DO NOTHING RETURNING message_id`))
		seen += sqlbuild.Unless(insertOnly, ` UNION (SELECT unnest(`+ids+`) EXCEPT SELECT message_id FROM claimed)`)
		others = ` UNION ALL SELECT 'now ' || (to_json(now()) #>> '{}')
			UNION ALL (SELECT 'resend-waits' FROM waybill_inbox WHERE integration = ` + integration + ` AND single LIMIT 1)`
		w.addConflicts(s, rows)
	}
	query := `SELECT 'seen ' || message_id FROM (` + seen + `) seen` + others
	return w.db.RunUnlessLocked(ctx, s, query)
}

var conflictColumns = []sqlbuild.Column[*model.Entry]{entryID, sqlbuild.TextColumn("reused_id", func(e *model.Entry) string { return e.Conflict.ReusedID })}

// addConflicts lets the producer's id find the entries that reused it.
func (w *Writer) addConflicts(s *sqlbuild.Statement, entries []*model.Entry) {
	if rows := filter(entries, func(e *model.Entry) bool { return e.Conflict != nil }); len(rows) > 0 {
		s.With("conflicts", `
			INSERT INTO waybill_conflict (message_id, integration, reused_id)
			SELECT message_id, %s, reused_id FROM %s ON CONFLICT DO NOTHING`,
			s.Text(w.config.Integration), sqlbuild.Table(s, rows, conflictColumns))
	}
}

// upsertClaims makes the claims of ids that came again describe these records. An
// id that another adapter journalled gets its claim here, dated as its first attempt.
func (w *Writer) upsertClaims(ctx context.Context, entries []*model.Entry) error {
	latestFirst := slices.Clone(entries)
	slices.Reverse(latestFirst)
	s := sqlbuild.New()
	s.With("fresh", `SELECT * FROM %s`, w.originRows(s, firstOfEachID(latestFirst)))
	_, err := w.db.RunUnlessLocked(ctx, s, `
		INSERT INTO waybill_message AS t (integration, message_id, original_id, received_at, `+originColumns+`)
		SELECT `+s.Text(w.config.Integration)+`, message_id, nullif(original_id, ''),
			coalesce((SELECT min(occurred_at) FROM bip_message_attempt a WHERE a.message_id = fresh.message_id), now()), `+originValues+`
		FROM fresh
		ON CONFLICT (message_id) DO UPDATE
		SET (`+recordColumns+`) = (`+sqlbuild.Qualify("EXCLUDED", recordColumns)+`), fingerprint = coalesce(EXCLUDED.fingerprint, t.fingerprint)
		WHERE t.erased_at IS NULL AND t.integration = EXCLUDED.integration`)
	return err
}

const (
	recordColumns = `event_type, topic, kafka_partition, kafka_offset, record_key, key_hash, headers, withheld_headers, value_is_null`
	originColumns = recordColumns + `, fingerprint`
	originValues  = `nullif(event_type, ''), topic, kafka_partition, kafka_offset, record_key,
		CASE WHEN record_key IS NOT NULL THEN key_hash END, headers, nullif(withheld_headers, '')::jsonb, value_is_null, nullif(fingerprint, 0)`
)

func (w *Writer) originRows(s *sqlbuild.Statement, rows []*model.Entry) string {
	return sqlbuild.Table(s, rows, []sqlbuild.Column[*model.Entry]{
		entryID,
		sqlbuild.TextColumn("original_id", func(e *model.Entry) string {
			if !e.Scoped() {
				return ""
			}
			return e.Envelope.MessageID
		}),
		sqlbuild.TextColumn("received_at", func(e *model.Entry) string { return e.ReceivedAt }),
		sqlbuild.TextColumn("event_type", func(e *model.Entry) string { return e.EventType }),
		sqlbuild.TextColumn("topic", func(e *model.Entry) string { return e.Record.Topic }),
		sqlbuild.IntColumn("kafka_partition", func(e *model.Entry) int32 { return e.Record.Partition }),
		sqlbuild.IntColumn("kafka_offset", func(e *model.Entry) int64 { return e.Record.Offset }),
		sqlbuild.BytesColumn("record_key", func(e *model.Entry) []byte { return e.Record.Key }),
		sqlbuild.IntColumn("key_hash", func(e *model.Entry) int64 { return model.KeyHash(e.Record.Key) }),
		sqlbuild.BoolColumn("value_is_null", func(e *model.Entry) bool { return e.Record.Value == nil }),
		sqlbuild.IntColumn("fingerprint", w.fingerprint),
		sqlbuild.TextColumn("withheld_headers", func(e *model.Entry) string {
			return sqlbuild.NamesJSON(contract.CredentialNames(contract.ProducerHeaders(e.Record.Headers), w.config.KeepHeaders))
		}),
		sqlbuild.BytesColumn("headers", func(e *model.Entry) []byte {
			if w.config.Payloads.Withholds(0) != "" {
				return nil
			}
			return sqlbuild.EncodeHeaders(contract.WithoutCredentials(contract.ProducerHeaders(e.Record.Headers), w.config.KeepHeaders))
		}),
	})
}

// firstOfEachID sorts by id, so that all writers lock rows in one order.
func firstOfEachID(entries []*model.Entry) []*model.Entry {
	rows := slices.Clone(entries)
	slices.SortStableFunc(rows, func(a, b *model.Entry) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(rows, func(a, b *model.Entry) bool { return a.ID == b.ID })
}
