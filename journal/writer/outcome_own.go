package writer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/offsets"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// progress is one partition's share of a batch.
type progress struct {
	lease    *Lease
	serial   int64
	finished offsets.Set
}

var progressColumns = []sqlbuild.Column[*progress]{
	sqlbuild.IntColumn("partition_id", func(p *progress) int32 { return p.lease.id }),
	sqlbuild.IntColumn("epoch", func(p *progress) int64 { return p.lease.epoch }),
	sqlbuild.IntColumn("serial", func(p *progress) int64 { return p.serial }),
	sqlbuild.IntColumn("written", func(p *progress) int64 { return p.lease.written.Load() }),
	sqlbuild.IntColumn("seq_base", func(p *progress) int64 { return p.lease.seqBase.Load() }),
	sqlbuild.TextColumn("offsets", func(p *progress) string {
		text := []byte("{")
		for i, r := range p.finished {
			if i > 0 {
				text = append(text, ',')
			}
			text = fmt.Appendf(text, "[%d,%d)", r.First, r.End)
		}
		return string(append(text, '}'))
	}),
}

// addFence refuses the write unless every lease is still the newest, the store has
// its earlier writes, and it has not made this one before. It also notes the offsets,
// so that an owner who takes over after a crash does not run them again.
func addFence(s *sqlbuild.Statement, batch []*submission) {
	var shares []*progress
	for _, o := range batch {
		i, found := slices.BinarySearchFunc(shares, o.lease.id, func(p *progress, id int32) int { return cmp.Compare(p.lease.id, id) })
		if !found {
			shares = slices.Insert(shares, i, &progress{lease: o.lease})
		}
		shares[i].serial = o.serial
		// A message that leaves a queue was noted when it joined, under offsets that may since have been reset.
		if !o.FromQueue && o.Inbox == nil {
			shares[i].finished = append(shares[i].finished, offsets.Range{First: o.Record.Offset, End: o.Record.Offset + 1})
		}
	}
	for _, share := range shares {
		share.finished = offsets.NewSet(share.finished)
	}
	s.With("share", `SELECT * FROM %s`, sqlbuild.Table(s, shares, progressColumns))
	// The CASE has no ELSE on purpose: its NULL violates a constraint, which undoes the whole
	// write. See "Idioms that order and refuse writes" in journal/doc.go.
	s.With("fence", `
		UPDATE waybill_partition p
		SET write_serial = CASE WHEN p.epoch = share.epoch AND p.write_serial BETWEEN share.written AND share.serial - 1 THEN share.serial END,
			seq_base = share.seq_base
		FROM share WHERE p.partition_id = share.partition_id RETURNING 1`)
	s.With("progress", `
		INSERT INTO waybill_progress (partition_id, offsets)
		SELECT partition_id, offsets::int8multirange FROM share WHERE offsets <> '{}'`)
}

var (
	outcomeID      = sqlbuild.IDColumn(func(o *submission) model.ID { return o.ID })
	outcomeAttempt = sqlbuild.IntColumn("attempt", func(o *submission) int32 { return o.Envelope.Attempt })
)

// ownText is a handler's text, unless the store has rejected the outcome once.
func (o *submission) ownText(text string) string {
	if o.Reduced {
		return ""
	}
	return text
}

var dispositionColumns = []sqlbuild.Column[*submission]{
	outcomeID, outcomeAttempt,
	sqlbuild.TextColumn("mark", func(o *submission) string { return string(o.Disposition) }),
	sqlbuild.TextColumn("reason", func(o *submission) string { return o.ownText(o.DispositionReason) }),
}

func (w *Writer) addDispositions(s *sqlbuild.Statement, batch []*submission) {
	if rows := filter(batch, func(o *submission) bool { return o.Disposition != "" }); len(rows) > 0 {
		s.With("dispositions", `
			INSERT INTO waybill_mark AS t (message_id, attempt, mark, integration, reason, times)
			SELECT message_id, attempt, mark, %s, max(CASE WHEN NOT %s THEN nullif(reason, '') END), count(*)
			FROM %s GROUP BY 1, 2, 3
			ON CONFLICT (message_id, attempt, mark) DO UPDATE
			SET reason = EXCLUDED.reason, times = t.times + EXCLUDED.times, marked_at = now()`,
			s.Text(w.config.Integration), erasedTest(w, s, rows, outcomeID), sqlbuild.Table(s, rows, dispositionColumns))
	}
}

// addGone fails the rows of messages whose record has left Kafka. The rows that
// were written when it parked are all that is known of it, so the rest stays.
func addGone(s *sqlbuild.Statement, batch []*submission, after string) {
	rows := filter(batch, func(o *submission) bool { return o.Disposition == model.DispositionGone })
	if len(rows) == 0 {
		return
	}
	s.With("gone", `SELECT * FROM %s WHERE %s`, sqlbuild.Table(s, rows, dispositionColumns), after)
	s.With("gone_attempts", `
		UPDATE bip_message_attempt t SET status = 'FAILED', error = gone.reason, occurred_at = now() FROM gone
		WHERE (t.message_id, t.attempt, t.status) = (gone.message_id, gone.attempt, 'RECEIVED') RETURNING 1`)
	s.With("gone_logs", `
		UPDATE bip_message_log t SET status = 'FAILED', error = gone.reason, updated_at = now() FROM gone
		WHERE (t.message_id, t.last_attempt, t.status) = (gone.message_id, gone.attempt, 'RECEIVED')
			AND (SELECT count(*) FROM gone_attempts) >= 0`)
}

var withdrawalColumns = []sqlbuild.Column[*submission]{
	sqlbuild.UUIDColumn("replay_id", func(o *submission) uuid.UUID { return o.Known.Resend.ReplayID }),
	sqlbuild.TextColumn("error", func(o *submission) string { return o.Withdraw }),
}

// addWithdrawals ends the resends that were not run, so that they are no longer in flight.
func addWithdrawals(s *sqlbuild.Statement, batch []*submission, after string) {
	if rows := filter(batch, func(o *submission) bool { return o.Withdraw != "" }); len(rows) > 0 {
		s.With("withdrawal", `SELECT * FROM %s WHERE %s`, sqlbuild.Table(s, rows, withdrawalColumns), after)
		s.With("withdrawn", `
			UPDATE bip_message_replay_audit t SET status = 'FAILED', error = withdrawal.error FROM withdrawal
			WHERE t.replay_id = withdrawal.replay_id AND t.replay_id = ANY(ARRAY(SELECT replay_id FROM withdrawal))`)
	}
}

func positionColumns(position func(*submission) model.QueuePosition) []sqlbuild.Column[*submission] {
	return []sqlbuild.Column[*submission]{
		sqlbuild.IntColumn("partition_id", func(o *submission) int32 { return position(o).PartitionID }),
		sqlbuild.UUIDColumn("lane", func(o *submission) uuid.UUID { return position(o).Lane }),
		sqlbuild.IntColumn("seq", func(o *submission) int64 { return position(o).Seq }),
	}
}

// ownPosition is the place that the outcome has, or takes when it parks.
func ownPosition(o *submission) model.QueuePosition {
	if o.QueuePosition != nil {
		return *o.QueuePosition
	}
	return o.lease.QueuePosition(o.Wait.Lane, o.Wait.Seq)
}

// releasesElsewhere reports a resend that completed in another partition than
// the one where its message holds a key. Other adapters' resends can land so.
func releasesElsewhere(o *submission) bool {
	return o.Status == contract.StatusCompleted && o.QueuePosition == nil && o.Known != nil && o.Known.Waiting != nil
}

func (w *Writer) addWaiting(s *sqlbuild.Statement, batch []*submission, after string) {
	const samePosition = `(t.partition_id, t.lane, t.seq) = (r.partition_id, r.lane, r.seq)`
	if rows := filter(batch, func(o *submission) bool { return o.QueuePosition != nil && o.Wait == nil }); len(rows) > 0 {
		// IS TRUE keeps this from becoming a join, whose plan would depend on the table's size.
		s.With("vacated", `
			DELETE FROM waybill_waiting
			WHERE message_id = ANY(%s) AND ((partition_id, lane, seq) IN (SELECT partition_id::int, lane, seq FROM %s)) IS TRUE AND %s`,
			sqlbuild.Array(s, rows, sqlbuild.IDColumn(func(o *submission) model.ID { return o.submittedID })),
			sqlbuild.Table(s, rows, positionColumns(ownPosition)), after)
	}
	if rows := filter(batch, releasesElsewhere); len(rows) > 0 {
		s.With("released", `DELETE FROM waybill_waiting t USING %s WHERE %s AND t.state = 'failed' RETURNING t.partition_id, t.lane`,
			sqlbuild.Table(s, rows, positionColumns(func(o *submission) model.QueuePosition { return *o.Known.Waiting })), samePosition)
		s.With("woken", `UPDATE waybill_hold SET due_at = now() WHERE (partition_id, lane) IN (TABLE released)`)
	}
	if rows := filter(batch, func(o *submission) bool { return o.Wait != nil }); len(rows) > 0 {
		w.addParked(s, rows, after)
	}
}

// ParksByPosition reports whether policy forbids storing the record, so that it
// would have to be read from Kafka again.
func (w *Writer) ParksByPosition(o *model.Outcome) bool {
	return w.parksByPosition(&submission{Outcome: o})
}

func (w *Writer) parksByPosition(o *submission) bool {
	if o.Inbox != nil { // Kafka may never have had its value
		return o.Inbox.ByPosition
	}
	return o.Reduced || w.withholds(o) != "" || w.hasCredentials(o)
}

func (w *Writer) hasCredentials(o *submission) bool {
	return len(contract.WithoutCredentials(o.Record.Headers, w.config.KeepHeaders)) < len(o.Record.Headers)
}

// parkedHeaders keeps the envelope of a resend from the inbox, which no record in Kafka has.
func (w *Writer) parkedHeaders(o *submission) []byte {
	switch {
	case !o.byPosition:
		return sqlbuild.EncodeHeaders(contract.WithoutCredentials(o.Record.Headers, w.config.KeepHeaders))
	case o.Inbox != nil:
		return sqlbuild.EncodeHeaders(contract.ResendHeaders(o.Envelope, nil))
	}
	return nil
}

func (w *Writer) parkedColumns() []sqlbuild.Column[*submission] {
	stored := func(name string, get func(*contract.Record) []byte) sqlbuild.Column[*submission] {
		return sqlbuild.BytesColumn(name, func(o *submission) []byte {
			if o.byPosition {
				return nil
			}
			return get(&o.Record)
		})
	}
	return append(positionColumns(ownPosition), outcomeID, outcomeAttempt,
		sqlbuild.TextColumn("state", func(o *submission) string { return string(o.Wait.State) }),
		sqlbuild.IntColumn("due_micros", func(o *submission) int64 { return o.Wait.Due.Microseconds() }),
		sqlbuild.TextColumn("reason", func(o *submission) string { return o.ownText(o.Wait.Reason) }),
		sqlbuild.TextColumn("job_id", func(o *submission) string { return o.ownText(o.Wait.ExternalJobID) }),
		sqlbuild.BoolColumn("dead_letter", func(o *submission) bool { return o.Wait.DeadLetter }),
		sqlbuild.IntColumn("tries", func(o *submission) int { return o.Wait.Tries }),
		sqlbuild.TextColumn("steps", stepsJSON),
		sqlbuild.UUIDColumn("topic_id", func(o *submission) uuid.UUID { return o.Record.TopicID }),
		sqlbuild.IntColumn("kafka_offset", func(o *submission) int64 { return o.Record.Offset }),
		sqlbuild.TimeColumn("record_timestamp", func(o *submission) time.Time { return o.Record.Timestamp }),
		sqlbuild.IntColumn("record_size", func(o *submission) int { return o.Record.Size() }),
		sqlbuild.BoolColumn("by_position", func(o *submission) bool { return o.byPosition }),
		stored("record_key", func(r *contract.Record) []byte { return r.Key }),
		sqlbuild.BoolColumn("lacks_headers", func(o *submission) bool { return !o.byPosition && w.hasCredentials(o) }),
		sqlbuild.BytesColumn("headers", w.parkedHeaders),
		stored("record_value", func(r *contract.Record) []byte { return r.Value }),
	)
}

func (w *Writer) addParked(s *sqlbuild.Statement, rows []*submission, after string) {
	const (
		stateColumns = `attempt, state, due_at, reason, job_id, verdict, tries, steps_json`
		copyColumns  = `topic_id, kafka_offset, record_timestamp, record_size, by_position, lacks_headers, record_key, headers, record_value`
	)
	for _, o := range rows {
		o.byPosition = w.parksByPosition(o)
	}
	// A message that parks again keeps the copy it has, whatever the policy is now. A resend brings its own.
	s.With("parked", `
		INSERT INTO waybill_waiting AS t (partition_id, lane, seq, message_id, %[1]s, %[2]s)
		SELECT partition_id, lane, seq, message_id, attempt, state,
			CASE WHEN state IN ('retrying', 'snoozed') OR due_micros > 0 THEN now() + due_micros * interval '1 microsecond' END,
			CASE WHEN NOT erased THEN nullif(reason, '') END, nullif(job_id, ''),
			CASE WHEN NOT dead_letter THEN NULL WHEN erased THEN 'The message failed.' ELSE nullif(reason, '') END, tries,
			CASE WHEN erased THEN '[]' ELSE steps END::jsonb,
			topic_id, kafka_offset, coalesce(record_timestamp, now()), record_size, by_position OR erased, lacks_headers,
			CASE WHEN NOT erased THEN record_key END, CASE WHEN NOT erased THEN headers END,
			CASE WHEN NOT erased THEN record_value END
		FROM (SELECT *, %[3]s AS erased FROM %[4]s) given WHERE %[5]s
		ON CONFLICT (partition_id, lane, seq) DO UPDATE SET message_id = EXCLUDED.message_id, (%[1]s) = (%[6]s), %[7]s
		RETURNING partition_id, lane, seq, state, due_at`,
		stateColumns, copyColumns, erasedTest(w, s, rows, outcomeID), sqlbuild.Table(s, rows, w.parkedColumns()), after,
		sqlbuild.Qualify("EXCLUDED", stateColumns), replaceWhen("t.attempt <> EXCLUDED.attempt", copyColumns))
	s.With("held", `
		INSERT INTO waybill_hold (partition_id, lane, due_at)
		SELECT DISTINCT ON (partition_id, lane) partition_id, lane,
			CASE WHEN state = 'queued' THEN now() WHEN state IN ('retrying', 'snoozed') THEN due_at END
		FROM parked ORDER BY partition_id, lane, seq
		ON CONFLICT DO NOTHING`)
}

// addChanged notes the outcomes that package counts cannot find by following the log.
func (w *Writer) addChanged(s *sqlbuild.Statement, batch []*submission) {
	rows := filter(batch, func(o *submission) bool {
		return o.Disposition == model.DispositionGone || o.Status != "" && (o.Status != contract.StatusCompleted || o.QueuePosition != nil || o.Known != nil)
	})
	if len(rows) > 0 {
		s.With("changed", `INSERT INTO waybill_changed (integration, message_ids) VALUES (%s, %s)`,
			s.Text(w.config.Integration), sqlbuild.Array(s, rows, outcomeID))
	}
}
