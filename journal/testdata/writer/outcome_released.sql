-- Write the outcome of a resend that frees a key in another partition.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 bigint[],
--     $8 uuid[], $9 bigint[], $10 text, $11 text[], $12 bytea, $13 text[], $14 text[], $15 bigint[],
--     $16 boolean[], $17 text[], $18 text[], $19 text[], $20 text[], $21 bigint[], $22 text[], $23 text[],
--     $24 bigint[], $25 bigint[], $26 text[], $27 text[], $28 timestamptz[], $29 bigint[], $30 bigint[],
--     $31 text, $32 text
PREPARE outcome_released_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], bigint[], uuid[],
    bigint[], text, text[], bytea, text[], text[], bigint[], boolean[], text[], text[], text[], text[],
    bigint[], text[], text[], bigint[], bigint[], text[], text[], timestamptz[], bigint[], bigint[], text,
    text) AS
WITH share AS (
    SELECT *
    FROM (
        SELECT unnest($1) AS partition_id, unnest($2) AS epoch, unnest($3) AS serial, unnest($4) AS written,
            unnest($5) AS seq_base, unnest($6) AS offsets
    ) r
),
fence AS (
    UPDATE waybill_partition p
    SET write_serial = CASE
        WHEN p.epoch = share.epoch AND p.write_serial BETWEEN share.written AND share.serial - 1 THEN share.serial END,
        seq_base = share.seq_base
    FROM share
    WHERE p.partition_id = share.partition_id
    RETURNING 1
),
progress AS (
    INSERT INTO waybill_progress (partition_id, offsets)
    SELECT partition_id, offsets::int8multirange
    FROM share
    WHERE offsets <> '{}'
),
released AS (
    DELETE FROM waybill_waiting t USING (
        SELECT unnest($7) AS partition_id, unnest($8) AS lane, unnest($9) AS seq
    ) r
    WHERE (t.partition_id, t.lane, t.seq) = (r.partition_id, r.lane, r.seq) AND t.state = 'failed'
    RETURNING t.partition_id, t.lane
),
woken AS (
    UPDATE waybill_hold
    SET due_at = now()
    WHERE (partition_id, lane) IN (TABLE released)
),
changed AS (
    INSERT INTO waybill_changed (integration, message_ids)
    VALUES ($10, $11)
),
given AS (
    SELECT *,
        r.message_id = ANY(ARRAY(
            SELECT message_id
            FROM waybill_message
            WHERE erased_at IS NOT NULL AND message_id = ANY($13)
        )) AS erased
    FROM (
        SELECT unnest($14) AS message_id, unnest($15) AS attempt, unnest($16) AS latest,
            unnest($17) AS correlation_id, unnest($18) AS content_type, unnest($19) AS source_system,
            unnest($20) AS target_system, unnest($21) AS schema_version, unnest($22) AS status,
            unnest($23) AS error, unnest($24) AS retries, unnest($25) AS max_retries, unnest($26) AS steps,
            unnest($27) AS withheld, unnest($28) AS expiry, unnest($29) AS payload_at,
            unnest($30) AS payload_size
    ) r
),
outcome AS (
    SELECT message_id, attempt, latest, CASE WHEN NOT erased THEN correlation_id END AS correlation_id,
        content_type, source_system, target_system, schema_version, status, retries, max_retries,
        CASE WHEN NOT erased THEN nullif(error, '') END AS error,
        CASE WHEN erased THEN '[]' ELSE steps END AS steps,
        CASE WHEN erased THEN 'payload was deleted' ELSE nullif(withheld, '') END AS withheld, expiry,
        payload_at, payload_size
    FROM given
),
attempts AS (
    INSERT INTO bip_message_attempt AS t (message_id, integration, correlation_id, content_type,
        source_system, target_system, occurred_at, payload_deleted_at, status, error, schema_version,
        auto_redelivered, auto_redelivery_count, auto_redelivery_max, payload_size_bytes, payload_storage,
        payload_bytes, payload_expires_at, replayable, replay_disabled_reason, attempt, route_id, steps_json)
    SELECT message_id, $31, correlation_id, content_type, source_system, target_system, now(),
        CASE WHEN withheld = 'payload was deleted' THEN now() END, status, error, schema_version, retries > 0,
        nullif(retries, 0), nullif(max_retries, 0), payload_size,
        CASE WHEN withheld IS NULL THEN 'postgres_inline' ELSE 'metadata_only' END,
        CASE WHEN withheld IS NULL THEN substr($12, payload_at::int, payload_size::int) END,
        CASE WHEN withheld IS NULL THEN expiry END, withheld IS NULL, withheld, attempt, $32, steps::jsonb
    FROM outcome
    WHERE (SELECT count(*) FROM fence) >= 0
    RETURNING 1
),
logs AS (
    INSERT INTO bip_message_log AS t (message_id, integration, correlation_id, content_type, source_system,
        target_system, occurred_at, payload_deleted_at, status, error, schema_version, auto_redelivered,
        auto_redelivery_count, auto_redelivery_max, payload_size_bytes, payload_storage, payload_bytes,
        payload_expires_at, replayable, replay_disabled_reason, last_attempt, updated_at)
    SELECT message_id, $31, correlation_id, content_type, source_system, target_system, now(),
        CASE WHEN withheld = 'payload was deleted' THEN now() END, status, error, schema_version, retries > 0,
        nullif(retries, 0), nullif(max_retries, 0), payload_size,
        CASE WHEN withheld IS NULL THEN 'postgres_inline' ELSE 'metadata_only' END,
        CASE WHEN withheld IS NULL THEN substr($12, payload_at::int, payload_size::int) END,
        CASE WHEN withheld IS NULL THEN expiry END, withheld IS NULL, withheld, attempt, now()
    FROM outcome
    WHERE latest AND (SELECT count(*) FROM attempts) >= 0
    ON CONFLICT (message_id) DO UPDATE
    SET integration = CASE WHEN t.integration = EXCLUDED.integration THEN t.integration END,
        (status, error, schema_version, auto_redelivered, auto_redelivery_count, auto_redelivery_max,
            payload_size_bytes) = (EXCLUDED.status, EXCLUDED.error, EXCLUDED.schema_version,
                EXCLUDED.auto_redelivered, EXCLUDED.auto_redelivery_count, EXCLUDED.auto_redelivery_max,
                EXCLUDED.payload_size_bytes),
        payload_storage = CASE
            WHEN t.payload_deleted_at IS NULL THEN EXCLUDED.payload_storage
            ELSE t.payload_storage END,
        payload_bytes = CASE
            WHEN t.payload_deleted_at IS NULL THEN EXCLUDED.payload_bytes
            ELSE t.payload_bytes END,
        payload_expires_at = CASE
            WHEN t.payload_deleted_at IS NULL THEN EXCLUDED.payload_expires_at
            ELSE t.payload_expires_at END,
        replayable = CASE WHEN t.payload_deleted_at IS NULL THEN EXCLUDED.replayable ELSE t.replayable END,
        replay_disabled_reason = CASE
            WHEN t.payload_deleted_at IS NULL THEN EXCLUDED.replay_disabled_reason
            ELSE t.replay_disabled_reason END, last_attempt = EXCLUDED.last_attempt, updated_at = now()
    WHERE t.integration <> EXCLUDED.integration OR EXCLUDED.last_attempt > t.last_attempt
        OR EXCLUDED.last_attempt = t.last_attempt
        AND (EXCLUDED.status IN ('COMPLETED', 'DLQ') OR t.status NOT IN ('COMPLETED', 'DLQ'))
)
SELECT
WHERE false;
