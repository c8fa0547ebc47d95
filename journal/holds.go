package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Hold is a held key, described by the first message of its queue.
type Hold struct {
	// Slot is that of the first message. Pass it as [HoldQuery.After] for the next page.
	Slot      Slot
	Topic     string
	Partition int32
	Offset    int64
	// Key is nil for a record without one.
	Key []byte
	// MessageID is the producer's id.
	MessageID     string
	Attempt       int32
	State         WaitState
	Reason, JobID string
	Tries         int
	// Due is the next try, or a handoff's deadline.
	Due *time.Time
	// Overdue marks a handoff that is past its deadline.
	Overdue    bool
	ByPosition bool
	Since      time.Time
	// Behind counts the messages that wait behind the first.
	Behind int64
}

// HoldQuery selects a page of held keys. Zero values select all.
type HoldQuery struct {
	State       WaitState
	OverdueOnly bool
	After       Slot
	// Limit is required.
	Limit int
}

// ReadHolds lists an integration's held keys, in an order that suits paging.
func (db *DB) ReadHolds(ctx context.Context, integration string, q HoldQuery) (holds []Hold, err error) {
	const inLane = `(partition_id, lane) = (h.partition_id, h.lane)`
	var h Hold
	err = db.keyedBatch(ctx, func(b *pgx.Batch) {
		scanRows(b.Queue(`
			SELECT h.partition_id, h.lane, w.seq, p.topic, p.kafka_partition, w.kafka_offset, coalesce(w.record_key, m.record_key),
				coalesce(m.original_id, w.message_id), w.attempt, w.state, coalesce(w.verdict, w.reason, ''), coalesce(w.job_id, ''),
				w.tries, w.due_at, w.overdue, w.by_position, h.held_at, (SELECT count(*) - 1 FROM waybill_waiting WHERE `+inLane+`)
			FROM waybill_hold h JOIN waybill_partition p USING (partition_id)
			CROSS JOIN LATERAL (
				SELECT *, coalesce(state = 'handoff' AND due_at < now(), false) AS overdue
				FROM waybill_waiting WHERE `+inLane+` ORDER BY seq LIMIT 1) w
			LEFT JOIN waybill_message m ON m.message_id = w.message_id
			WHERE p.integration = $1 AND (h.partition_id, h.lane) > ($2, $3) AND $4 IN ('', w.state) AND (w.overdue OR NOT $5)
			ORDER BY 1, 2 LIMIT $6`, integration, q.After.PartitionID, q.After.Lane, string(q.State), q.OverdueOnly, q.Limit),
			func() { holds = append(holds, h) },
			&h.Slot.PartitionID, &h.Slot.Lane, &h.Slot.Seq, &h.Topic, &h.Partition, &h.Offset, &h.Key, &h.MessageID, &h.Attempt,
			&h.State, &h.Reason, &h.JobID, &h.Tries, &h.Due, &h.Overdue, &h.ByPosition, &h.Since, &h.Behind)
	})
	return holds, err
}

// Pause sets or clears the integration's pause, and reports whether that changed it.
func (c *Change) Pause(paused bool) (changed bool, err error) {
	query := `UPDATE waybill_integration SET paused_at = NULL WHERE integration = $1 AND paused_at IS NOT NULL`
	if paused {
		query = `INSERT INTO waybill_integration AS t (integration, paused_at) VALUES ($1, now())
			ON CONFLICT (integration) DO UPDATE SET paused_at = now() WHERE t.paused_at IS NULL`
	}
	tag, err := c.tx.Exec(c.ctx, query, c.integration)
	return tag.RowsAffected() > 0, err
}

// Unfinished is what an integration has begun and not ended.
type Unfinished struct {
	Paused  bool
	Waiting map[WaitState]int64
	// Resends are the REQUESTED and PUBLISHED rows whose attempt is not journalled
	// yet. Each has only its ReplayID, MessageID and Status.
	Resends []Resend
}

// ReadUnfinished reads all of the integration's audit rows, so it is for an
// operator's question and not for polling.
func (db *DB) ReadUnfinished(ctx context.Context, integration string) (Unfinished, error) {
	u := Unfinished{Waiting: map[WaitState]int64{}}
	var state WaitState
	var count int64
	var r Resend
	// Resends are read first: one that ends by parking meanwhile is then seen as waiting.
	err := db.batch(ctx, func(b *pgx.Batch) {
		scanRows(b.Queue(`
			SELECT replay_id, message_id, r.status FROM bip_message_replay_audit r JOIN bip_message_log l USING (message_id, integration)
			WHERE integration = $1 AND r.status <> 'FAILED' AND replay_attempt > last_attempt ORDER BY requested_at`, integration),
			func() { u.Resends = append(u.Resends, r) }, &r.ReplayID, &r.MessageID, &r.Status)
		scanRows(b.Queue(`
			SELECT state, count(*) FROM waybill_waiting JOIN waybill_partition USING (partition_id)
			WHERE integration = $1 GROUP BY state`, integration),
			func() { u.Waiting[state] = count }, &state, &count)
		scanRow(b.Queue(`SELECT paused_at IS NOT NULL FROM waybill_integration WHERE integration = $1`, integration), &u.Paused)
	})
	return u, err
}
