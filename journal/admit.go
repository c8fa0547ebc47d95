package journal

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
)

var errForeignID = errors.New("another integration has journalled this message id: give each integration " +
	"its own ids, or run `waybill migrate` so that both can keep a history")

// Admit claims the entries' ids for the integration and fills in what the store
// knows of them, so that a step needs no read of its own. A batch of new ids
// takes one round trip. It fails only when ctx ends.
func (w *Writer) Admit(ctx context.Context, entries []*Entry) error {
	var foreign []*Entry
	// An id of our own making can be neither rejected nor taken.
	mendable := func(err error) bool {
		return isRecordData(err) && (len(entries) > 1 || entries[0].Refusal == nil)
	}
	err := w.persist(ctx, StageAdmit, mendable, func() error {
		seen, err := w.unclaimed(ctx, entries)
		if err == nil && len(seen) > 0 {
			seen, err = w.claim(ctx, seen)
		}
		if err == nil && len(seen) > 0 {
			foreign, err = w.recall(ctx, seen, true)
		}
		return err
	})
	switch half := len(entries) / 2; {
	case isRecordData(err) && half > 0:
		return errors.Join(w.Admit(ctx, entries[:half]), w.Admit(ctx, entries[half:]))
	case isRecordData(err):
		e := entries[0]
		e.Refusal = &UnstorableError{serverError(err).Code, e.Record.Position}
		e.ID, e.EventType = contract.PositionID(w.config.Integration, e.Record.Position), ""
		e.Envelope.MessageID = e.ID
		return w.Admit(ctx, entries)
	case err != nil || len(foreign) == 0:
		return err
	}
	for _, e := range foreign {
		e.ID, e.Known = contract.ScopedID(w.config.Integration, e.ID), nil
		if !w.db.OwnTables() && e.Refusal == nil {
			e.Refusal = errForeignID
		}
	}
	return w.Admit(ctx, foreign)
}

// Readmit fills in what the store knows of entries that were admitted before
// they waited.
func (w *Writer) Readmit(ctx context.Context, entries []*Entry) error {
	return w.persist(ctx, StageAdmit, nil, func() error {
		_, err := w.recall(ctx, entries, false)
		return err
	})
}

// unclaimed admits the resends that have their claim, as nearly all do, and
// returns the other entries.
func (w *Writer) unclaimed(ctx context.Context, entries []*Entry) ([]*Entry, error) {
	resent := filter(entries, func(e *Entry) bool { return e.Envelope.Replay })
	if len(resent) == 0 || !w.db.OwnTables() {
		return entries, nil
	}
	_, err := w.recall(ctx, resent, true)
	return filter(entries, func(e *Entry) bool { return !e.Envelope.Replay || e.Known == nil || !e.Known.claimed }), err
}

var entryID = textColumn("message_id", func(e *Entry) string { return e.ID })

// claim inserts the claims, and returns the entries whose history has to be read.
func (w *Writer) claim(ctx context.Context, entries []*Entry) ([]*Entry, error) {
	rows := lastOfEachID(entries)
	var seenIDs []string
	anyResent := slices.ContainsFunc(rows, func(e *Entry) bool { return e.Envelope.Replay })
	err := w.insertOrUpsert(!anyResent, func(plain bool) (err error) {
		seenIDs, err = w.insertClaims(ctx, rows, plain)
		return err
	})
	slices.Sort(seenIDs)
	var seen []*Entry
	for _, e := range entries {
		if _, found := slices.BinarySearch(seenIDs, e.ID); found || e.Envelope.Replay || strings.Contains(e.ID, ":") {
			seen = append(seen, e)
		}
	}
	return seen, err
}

// insertClaims returns the ids that some table has already.
func (w *Writer) insertClaims(ctx context.Context, rows []*Entry, plain bool) ([]string, error) {
	s := newStatement()
	s.keepPlan = true
	ids := array(s, rows, entryID)
	s.with("logged", `SELECT message_id, integration FROM bip_message_log WHERE message_id = ANY(%s)`, ids)
	query := `SELECT message_id FROM logged`
	if w.config.Needs.Ledger {
		query += ` UNION SELECT message_id FROM bip_step_outcome WHERE message_id = ANY(` + ids + `)`
	}
	if w.db.OwnTables() {
		s.with("claimed", `
			INSERT INTO waybill_message (integration, message_id, original_id, %[1]s)
			SELECT %[2]s, message_id, nullif(original_id, ''), %[3]s FROM %[4]s
			WHERE message_id NOT IN (SELECT message_id FROM logged WHERE integration <> %[2]s) %[5]s`,
			originColumns, s.text(w.config.Integration), originValues, w.originRows(s, rows),
			unless(plain, `ON CONFLICT DO NOTHING RETURNING message_id`))
		query += unless(plain, ` UNION (SELECT unnest(`+ids+`) EXCEPT SELECT message_id FROM claimed)`)
	}
	return w.db.run(ctx, s, query)
}

// refreshOrigins makes the claims of ids that came again describe their latest
// record, whose payload the log row is about to hold.
func (w *Writer) refreshOrigins(ctx context.Context, entries []*Entry) error {
	s := newStatement()
	rows := lastOfEachID(entries)
	s.with("locked", `SELECT message_id FROM waybill_message WHERE message_id = ANY(%s) ORDER BY 1 FOR NO KEY UPDATE`,
		array(s, rows, entryID))
	s.with("fresh (message_id, "+originColumns+")", `SELECT message_id, %s FROM %s`, originValues, w.originRows(s, rows))
	_, err := w.db.run(ctx, s, `
		UPDATE waybill_message m SET (`+originColumns+`) = ROW(`+qualify("fresh", originColumns)+`)
		FROM fresh JOIN locked USING (message_id)
		WHERE m.message_id = fresh.message_id AND m.erased_at IS NULL`)
	return err
}

const (
	originColumns = `event_type, topic, kafka_partition, kafka_offset, record_key, key_hash, headers, value_is_null`
	originValues  = `nullif(event_type, ''), topic, kafka_partition, kafka_offset, record_key,
		CASE WHEN record_key IS NOT NULL THEN key_hash END, headers, value_is_null`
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
		textColumn("event_type", func(e *Entry) string { return e.EventType }),
		textColumn("topic", func(e *Entry) string { return e.Record.Topic }),
		intColumn("kafka_partition", func(e *Entry) int32 { return e.Record.Partition }),
		intColumn("kafka_offset", func(e *Entry) int64 { return e.Record.Offset }),
		bytesColumn("record_key", func(e *Entry) []byte { return e.Record.Key }),
		intColumn("key_hash", func(e *Entry) int64 { return keyHash(e.Record.Key) }),
		boolColumn("value_is_null", func(e *Entry) bool { return e.Record.Value == nil }),
		bytesColumn("headers", func(e *Entry) []byte {
			if w.config.Payloads.Withholds(0) != "" {
				return nil
			}
			return encodeHeaders(contract.WithoutCredentials(contract.ProducerHeaders(e.Record.Headers), w.config.KeepHeaders))
		}),
	})
}

// lastOfEachID sorts by id, so that all writers lock rows in one order.
func lastOfEachID(entries []*Entry) []*Entry {
	rows := slices.Clone(entries)
	slices.Reverse(rows)
	slices.SortStableFunc(rows, func(a, b *Entry) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(rows, func(a, b *Entry) bool { return a.ID == b.ID })
}
