package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
)

// members gives a query for the messages that a job would take, from @asOf.
func members(s Selection) string {
	return `SELECT l.message_id, l.last_attempt, ` + stateOfLog + ` AS state, coalesce(l.payload_size_bytes, 0) AS payload_size,
		` + resendInFlight + ` AS in_flight, ` + arrival + ` AS arrived, m.kafka_offset,
		coalesce((SELECT bool_and(state <> 'queued') FROM waybill_waiting w WHERE w.message_id = l.message_id),
			l.replayable AND l.payload_bytes IS NOT NULL AND coalesce(l.payload_expires_at > now(), true))
			AND l.payload_deleted_at IS NULL AS replayable` + s.all() + ` AND l.updated_at <= @asOf`
}

const arrivalOrder = `ORDER BY arrived, kafka_offset, message_id COLLATE "C"`

// ReadPreview counts what a job would take. It also returns the first of the
// eligible messages, up to most.
func (db *DB) ReadPreview(ctx context.Context, s Selection, action api.BulkAction, asOf time.Time, most int) (p api.Preview, first []string, err error) {
	args := s.args()
	args["asOf"], args["skip"], args["most"] = asOf, action == api.BulkSkip, most
	err = db.slowly(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `
			WITH member AS MATERIALIZED (
				SELECT message_id, arrived, kafka_offset, in_flight, @skip OR replayable AS possible FROM (`+members(s)+` OFFSET 0) m)
			SELECT count(*), count(*) FILTER (WHERE in_flight), count(*) FILTER (WHERE NOT in_flight AND NOT possible),
				ARRAY(SELECT message_id FROM member WHERE possible AND NOT in_flight `+arrivalOrder+` LIMIT @most)
			FROM member`, args).Scan(&p.Matched, &p.InFlight, &p.NotReplayable, &first)
	})
	p.AsOf, p.Eligible = asOf, p.Matched-p.InFlight-p.NotReplayable
	return p, first, err
}

// ReadOvertaken returns, in the order given, those of the messages whose key has
// a newer message that is completed. It reads each key from its newest message back.
func (db *DB) ReadOvertaken(ctx context.Context, integration string, ids []string) (all []api.Overtaken, err error) {
	err = db.slowly(ctx, func(tx pgx.Tx) error {
		var b pgx.Batch
		var o api.Overtaken
		var key []byte
		b.Queue(inIndexOrder)
		scanRows(b.Queue(`
			WITH given AS MATERIALIZED (
				SELECT n, l.message_id, m.key_hash, CASE WHEN m.message_id IS NULL THEN l.correlation_id END AS correlation_id,
					CASE WHEN m.message_id IS NULL THEN convert_to(l.correlation_id, 'UTF8') ELSE m.record_key END AS key,
					`+arrival+` AS arrived, coalesce(m.kafka_offset, 0) AS kafka_offset
				FROM unnest($2::text[]) WITH ORDINALITY c (message_id, n) `+chosenRows+`),
			keys AS (
				SELECT key, max(key_hash) AS key_hash, max(correlation_id) AS correlation_id, min(arrived) AS since
				FROM given WHERE key IS NOT NULL GROUP BY key),
			newest AS MATERIALIZED (
				SELECT key, c.* FROM keys k, LATERAL (
					(SELECT message_id, received_at AS arrived, kafka_offset FROM waybill_message m
					WHERE key_hash = k.key_hash AND record_key = k.key AND integration = $1 AND received_at >= since
						AND (SELECT status FROM bip_message_log WHERE message_id = m.message_id) = 'COMPLETED'
					ORDER BY 2 DESC, 3 DESC LIMIT 1)
					UNION ALL SELECT message_id, occurred_at, 0 FROM bip_message_log
					WHERE correlation_id = k.correlation_id AND integration || '' = $1 AND occurred_at + '0' >= since
						AND status || '' = 'COMPLETED'
					ORDER BY 2 DESC, 3 DESC LIMIT 1) c)
			SELECT g.message_id, key, newest.message_id FROM given g JOIN newest USING (key)
			WHERE (newest.arrived, newest.kafka_offset) > (g.arrived, g.kafka_offset) AND newest.message_id <> g.message_id ORDER BY n`,
			integration, ids),
			func() { o.Key = api.KeyOf(key); all = append(all, o) }, &o.MessageID, &key, &o.NewerID)
		return tx.SendBatch(ctx, &b).Close()
	})
	return all, err
}
