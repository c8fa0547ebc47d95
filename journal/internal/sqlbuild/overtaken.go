package sqlbuild

import (
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal/model"
)

// OvertakenMessages collects the messages whose key has a newer one that is completed.
type OvertakenMessages []api.Overtaken

// Read goes through each key from its newest message back, in the index's own
// order: to sort by offset as well would read dozens of rows ahead.
func (all *OvertakenMessages) Read(b *pgx.Batch, integration string, ids []model.ID) {
	const completedOfKey = ` FROM waybill_message m WHERE key_hash = k.key_hash AND record_key = k.key AND integration = $1
		AND (SELECT status FROM bip_message_log WHERE message_id = m.message_id) = 'COMPLETED'`
	var o api.Overtaken
	var key []byte
	b.Queue(InIndexOrder)
	ScanRows(b.Queue(`
		WITH given AS MATERIALIZED (
			SELECT n, l.message_id, m.key_hash, CASE WHEN m.message_id IS NULL THEN l.correlation_id END AS correlation_id,
				CASE WHEN m.message_id IS NULL THEN convert_to(l.correlation_id, 'UTF8') ELSE m.record_key END AS key,
				`+Arrival+` AS arrived, coalesce(m.kafka_offset, 0) AS kafka_offset
			FROM unnest($2::text[]) WITH ORDINALITY c (message_id, n) `+ChosenRows+`),
		keys AS (
			SELECT key, max(key_hash) AS key_hash, max(correlation_id) AS correlation_id, min(arrived) AS since
			FROM given WHERE key IS NOT NULL GROUP BY key ORDER BY key_hash),
		newest AS MATERIALIZED (
			SELECT key, c.* FROM keys k, LATERAL (
				(SELECT message_id, received_at AS arrived, kafka_offset`+completedOfKey+` AND received_at = (
					SELECT received_at`+completedOfKey+` AND received_at >= since ORDER BY 1 DESC LIMIT 1)
				ORDER BY 3 DESC LIMIT 1)
				UNION ALL SELECT message_id, occurred_at, 0 FROM bip_message_log
				WHERE correlation_id = k.correlation_id AND integration || '' = $1 AND occurred_at + '0' >= since
					AND status || '' = 'COMPLETED'
				ORDER BY 2 DESC, 3 DESC LIMIT 1) c)
		SELECT g.message_id, key, newest.message_id FROM given g JOIN newest USING (key)
		WHERE (newest.arrived, newest.kafka_offset) > (g.arrived, g.kafka_offset) AND newest.message_id <> g.message_id ORDER BY n`,
		integration, ids),
		func() { o.Key = api.KeyOf(key); *all = append(*all, o) }, &o.MessageID, &key, &o.NewerID)
}
