package journal

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// The inbox stands in for the topic where Waybill does not write to that. A resend
// is put into it in place of being published. The partition's owner reads it as it
// polls a record, and from there on the two are handled alike.

// InboxRow is where an entry has come from, if not from Kafka.
type InboxRow struct {
	Seq int64
	// ByPosition means that its value is not stored, and was read from Kafka.
	ByPosition bool
}

// Queued is a resend for the inbox. Its record's position has the partition that is
// to run it, and the offset of the record that it repeats, or -1.
type Queued struct {
	ReplayID uuid.UUID
	Stored
	// Size is that of the whole record.
	Size int
	// Single means that it is not a job's.
	Single bool
}

var queuedColumns = []column[Queued]{
	uuidColumn("replay_id", func(q Queued) uuid.UUID { return q.ReplayID }),
	intColumn("kafka_partition", func(q Queued) int32 { return q.Record.Partition }),
	intColumn("kafka_offset", func(q Queued) int64 { return q.Record.Offset }),
	intColumn("record_size", func(q Queued) int { return q.Size }),
	boolColumn("single", func(q Queued) bool { return q.Single }),
	boolColumn("by_position", func(q Queued) bool { return q.ByPosition }),
	boolColumn("lacks_headers", func(q Queued) bool { return q.LacksHeaders }),
	bytesColumn("record_key", func(q Queued) []byte { return q.Record.Key }),
	bytesColumn("headers", func(q Queued) []byte { return encodeHeaders(q.Record.Headers) }),
	bytesColumn("record_value", func(q Queued) []byte { return q.Record.Value }),
}

// QueueResends puts those resends into the inbox that are still REQUESTED, in the
// order given, and makes them PUBLISHED. A repeat therefore adds nothing.
func (db *DB) QueueResends(ctx context.Context, resends []Queued) error {
	const columns = `single, kafka_partition, kafka_offset, record_size, by_position, lacks_headers, record_key, headers, record_value`
	s := newStatement()
	s.with("given", `SELECT *, row_number() OVER () AS n FROM %s`, table(s, resends, queuedColumns))
	s.with("published", `
		UPDATE bip_message_replay_audit t SET status = 'PUBLISHED', published_at = now() WHERE %s
		RETURNING replay_id, integration, target_topic, message_id, replay_attempt`, givenWhere("true")+stillRequested)
	_, err := db.run(ctx, s, `
		INSERT INTO waybill_inbox (integration, topic, message_id, attempt, `+columns+`)
		SELECT integration, target_topic, message_id, replay_attempt, `+columns+` FROM given JOIN published USING (replay_id) ORDER BY n`)
	return err
}

// Inboxed is a resend that the partition's owner has read from the inbox.
type Inboxed struct {
	Seq int64
	ID  string
	Stored
}

// ReadInbox returns the partition's oldest resends, or single resends, but for those that the owner
// has already: at most count, and no more once their size reaches bytes. A resend
// stays in the inbox until its outcome is written.
func (l *Lease) ReadInbox(singles bool, has []int64, count, bytes int) (all []Inboxed, err error) {
	p, which := l.partition, unless(!singles, `AND single`)
	err = l.batch(func(b *pgx.Batch) {
		all = nil
		d := Inboxed{}
		r := &d.Record
		r.Topic, r.Partition, r.TopicID = p.Topic, p.Number, p.TopicID
		b.Queue(inIndexOrder)
		scanRows(b.Queue(`
			SELECT seq, message_id, kafka_offset, queued_at, by_position, lacks_headers, record_key, headers, record_value
			FROM (SELECT *, sum(record_size) OVER (ORDER BY seq) - record_size AS before FROM (
				SELECT * FROM waybill_inbox
				WHERE (integration, topic, kafka_partition) = ($1, $2, $3) `+which+` AND seq NOT IN (SELECT unnest($4::bigint[]))
				ORDER BY seq LIMIT $5) oldest) sized
			WHERE before < $6 ORDER BY seq`,
			l.writer.config.Integration, p.Topic, p.Number, has, count, bytes),
			func() { all = append(all, d) },
			&d.Seq, &d.ID, &r.Offset, &r.Timestamp, &d.ByPosition, &d.LacksHeaders, &r.Key, (*storedHeaders)(&r.Headers), &r.Value)
	})
	return all, err
}

var inboxSeq = intColumn("seq", func(o *Outcome) int64 { return o.Inbox.Seq })

// addInbox removes the resends that now have their outcome, or their place in a queue.
func addInbox(s *statement, batch []*Outcome, after string) {
	if rows := filter(batch, func(o *Outcome) bool { return o.Inbox != nil }); len(rows) > 0 {
		// A store that has gone back can give a seq to a second resend.
		s.with("consumed", `DELETE FROM waybill_inbox WHERE seq = ANY(%s) AND message_id = ANY(%s) AND %s`,
			array(s, rows, inboxSeq), array(s, rows, textColumn("message_id", func(o *Outcome) string { return o.submittedID })), after)
	}
}

// NoteLostHeaders puts it on a resend's timeline that it runs without its
// credential-like headers, which Kafka had when it was asked for.
func (l *Lease) NoteLostHeaders(id string, attempt int32) error {
	return l.batch(func(b *pgx.Batch) {
		b.Queue(`UPDATE waybill_action SET lost_headers = (SELECT withheld_headers FROM waybill_message WHERE message_id = $1)
			WHERE `+theResendAction, id, attempt)
	})
}
