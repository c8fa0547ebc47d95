-- Admit a known message that was produced again.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 text[], $2 text, $3 text[], $4 text[], $5 text[], $6 text[], $7 text[], $8 bigint[],
--     $9 bigint[], $10 bytea[], $11 bigint[], $12 boolean[], $13 bigint[], $14 text[], $15 bytea[]
PREPARE claim_repeat_1 (text[], text, text[], text[], text[], text[], text[], bigint[], bigint[], bytea[],
    bigint[], boolean[], bigint[], text[], bytea[]) AS
WITH logged AS (
    SELECT message_id
    FROM bip_message_log
    WHERE message_id = ANY($1)
),
claimed AS (
    INSERT INTO waybill_message (integration, message_id, original_id, received_at, event_type, topic,
        kafka_partition, kafka_offset, record_key, key_hash, headers, withheld_headers, value_is_null,
        fingerprint)
    SELECT $2, message_id, nullif(original_id, ''), coalesce(nullif(received_at, '')::timestamptz, now()),
        nullif(event_type, ''), topic, kafka_partition, kafka_offset, record_key,
        CASE WHEN record_key IS NOT NULL THEN key_hash END, headers, nullif(withheld_headers, '')::jsonb,
        value_is_null, nullif(fingerprint, 0)
    FROM (
        SELECT unnest($3) AS message_id, unnest($4) AS original_id, unnest($5) AS received_at,
            unnest($6) AS event_type, unnest($7) AS topic, unnest($8) AS kafka_partition,
            unnest($9) AS kafka_offset, unnest($10) AS record_key, unnest($11) AS key_hash,
            unnest($12) AS value_is_null, unnest($13) AS fingerprint, unnest($14) AS withheld_headers,
            unnest($15) AS headers
    ) r
    WHERE message_id NOT IN (TABLE logged)
)
SELECT 'seen ' || message_id
FROM (SELECT message_id FROM logged UNION SELECT message_id FROM bip_step_outcome WHERE message_id = ANY($1)) seen
UNION ALL
SELECT 'now ' || (to_json(now()) #>> '{}')
UNION ALL (SELECT 'resend-waits' FROM waybill_inbox WHERE integration = $2 AND single LIMIT 1);

-- Parameters: $1 text[], $2 text
PREPARE claim_repeat_2 (text[], text) AS
SELECT message_id, integration, topic, kafka_partition, kafka_offset, received_at, erased_at IS NOT NULL,
    coalesce(CASE WHEN integration = $2 AND erased_at IS NULL THEN fingerprint END, 0)
FROM waybill_message
WHERE message_id = ANY($1);

-- Parameters: $1 text[], $2 text
PREPARE claim_repeat_3 (text[], text) AS
SELECT message_id, integration, last_attempt, status = 'COMPLETED', payload_deleted_at IS NOT NULL,
    CASE
        WHEN last_attempt = 1 AND updated_at = occurred_at THEN occurred_at
        ELSE (
            SELECT min(occurred_at) FILTER (WHERE a.integration = $2)
            FROM bip_message_attempt a
            WHERE a.message_id = l.message_id
        ) END
FROM bip_message_log l
WHERE message_id = ANY($1);

-- Parameters: $1 text[]
PREPARE claim_repeat_4 (text[]) AS
SELECT s.message_id, substr(s.idempotency_key, length(s.message_id) + 2), s.updated_at,
    coalesce(s.target_ref, ''),
    (SELECT result FROM waybill_step_result v WHERE v.idempotency_key = s.idempotency_key)
FROM bip_step_outcome s
WHERE s.message_id = ANY($1) AND s.status || '' = 'DELIVERED'
    AND starts_with(s.idempotency_key, s.message_id || ':');

-- Parameters: $1 text[], $2 text[], $3 text[], $4 text[], $5 text[], $6 bigint[], $7 bigint[], $8 bytea[],
--     $9 bigint[], $10 boolean[], $11 bigint[], $12 text[], $13 bytea[], $14 text
PREPARE claim_repeat_5 (text[], text[], text[], text[], text[], bigint[], bigint[], bytea[], bigint[],
    boolean[], bigint[], text[], bytea[], text) AS
WITH fresh AS (
    SELECT *
    FROM (
        SELECT unnest($1) AS message_id, unnest($2) AS original_id, unnest($3) AS received_at,
            unnest($4) AS event_type, unnest($5) AS topic, unnest($6) AS kafka_partition,
            unnest($7) AS kafka_offset, unnest($8) AS record_key, unnest($9) AS key_hash,
            unnest($10) AS value_is_null, unnest($11) AS fingerprint, unnest($12) AS withheld_headers,
            unnest($13) AS headers
    ) r
)
INSERT INTO waybill_message AS t (integration, message_id, original_id, received_at, event_type, topic,
    kafka_partition, kafka_offset, record_key, key_hash, headers, withheld_headers, value_is_null, fingerprint)
SELECT $14, message_id, nullif(original_id, ''),
    coalesce((SELECT min(occurred_at) FROM bip_message_attempt a WHERE a.message_id = fresh.message_id), now()),
    nullif(event_type, ''), topic, kafka_partition, kafka_offset, record_key,
    CASE WHEN record_key IS NOT NULL THEN key_hash END, headers, nullif(withheld_headers, '')::jsonb,
    value_is_null, nullif(fingerprint, 0)
FROM fresh
ON CONFLICT (message_id) DO UPDATE
SET (event_type, topic, kafka_partition, kafka_offset, record_key, key_hash, headers, withheld_headers,
    value_is_null) = (EXCLUDED.event_type, EXCLUDED.topic, EXCLUDED.kafka_partition, EXCLUDED.kafka_offset,
        EXCLUDED.record_key, EXCLUDED.key_hash, EXCLUDED.headers, EXCLUDED.withheld_headers,
        EXCLUDED.value_is_null), fingerprint = coalesce(EXCLUDED.fingerprint, t.fingerprint)
WHERE t.erased_at IS NULL AND t.integration = EXCLUDED.integration;
