-- Put resends into the inbox.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 uuid[], $2 bigint[], $3 bigint[], $4 timestamptz[], $5 bigint[], $6 boolean[], $7 boolean[],
--     $8 boolean[], $9 bytea[], $10 bytea[], $11 bytea[]
PREPARE inbox_queue_1 (uuid[], bigint[], bigint[], timestamptz[], bigint[], boolean[], boolean[], boolean[],
    bytea[], bytea[], bytea[]) AS
WITH given AS (
    SELECT *, row_number() OVER () AS n
    FROM (
        SELECT unnest($1) AS replay_id, unnest($2) AS kafka_partition, unnest($3) AS kafka_offset,
            unnest($4) AS record_timestamp, unnest($5) AS record_size, unnest($6) AS single,
            unnest($7) AS by_position, unnest($8) AS lacks_headers, unnest($9) AS record_key,
            unnest($10) AS headers, unnest($11) AS record_value
    ) r
),
published AS (
    UPDATE bip_message_replay_audit t
    SET status = 'PUBLISHED', published_at = now()
    WHERE t.replay_id = ANY(ARRAY(SELECT replay_id FROM given WHERE true))
        AND CASE t.status WHEN 'REQUESTED' THEN true END
    RETURNING replay_id, integration, target_topic, message_id, replay_attempt
)
INSERT INTO waybill_inbox (integration, topic, message_id, attempt, single, kafka_partition, kafka_offset,
    record_timestamp, record_size, by_position, lacks_headers, record_key, headers, record_value)
SELECT integration, target_topic, message_id, replay_attempt, single, kafka_partition, kafka_offset,
    record_timestamp, record_size, by_position, lacks_headers, record_key, headers, record_value
FROM given
JOIN published USING (replay_id)
ORDER BY n;
