-- Write the outcome of a resend, whose attempt row is new and whose log row is not.
-- Sent to the contract's tables alone. Written by `make generate`.

-- Parameters: $1 bytea, $2 text[], $3 bigint[], $4 boolean[], $5 text[], $6 text[], $7 text[], $8 text[],
--     $9 bigint[], $10 text[], $11 text[], $12 bigint[], $13 bigint[], $14 text[], $15 text[],
--     $16 timestamptz[], $17 bigint[], $18 bigint[], $19 text, $20 text
PREPARE outcome_resent_contract_1 (bytea, text[], bigint[], boolean[], text[], text[], text[], text[],
    bigint[], text[], text[], bigint[], bigint[], text[], text[], timestamptz[], bigint[], bigint[], text,
    text) AS
WITH given AS (
    SELECT *, false AS erased
    FROM (
        SELECT unnest($2) AS message_id, unnest($3) AS attempt, unnest($4) AS latest,
            unnest($5) AS correlation_id, unnest($6) AS content_type, unnest($7) AS source_system,
            unnest($8) AS target_system, unnest($9) AS schema_version, unnest($10) AS status,
            unnest($11) AS error, unnest($12) AS retries, unnest($13) AS max_retries, unnest($14) AS steps,
            unnest($15) AS withheld, unnest($16) AS expiry, unnest($17) AS payload_at,
            unnest($18) AS payload_size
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
    SELECT message_id, $19, correlation_id, content_type, source_system, target_system, now(),
        CASE WHEN withheld = 'payload was deleted' THEN now() END, status, error, schema_version, retries > 0,
        nullif(retries, 0), nullif(max_retries, 0), payload_size,
        CASE WHEN withheld IS NULL THEN 'postgres_inline' ELSE 'metadata_only' END,
        CASE WHEN withheld IS NULL THEN substr($1, payload_at::int, payload_size::int) END,
        CASE WHEN withheld IS NULL THEN expiry END, withheld IS NULL, withheld, attempt, $20, steps::jsonb
    FROM outcome
    WHERE true
    RETURNING 1
),
logs AS (
    INSERT INTO bip_message_log AS t (message_id, integration, correlation_id, content_type, source_system,
        target_system, occurred_at, payload_deleted_at, status, error, schema_version, auto_redelivered,
        auto_redelivery_count, auto_redelivery_max, payload_size_bytes, payload_storage, payload_bytes,
        payload_expires_at, replayable, replay_disabled_reason, last_attempt, updated_at)
    SELECT message_id, $19, correlation_id, content_type, source_system, target_system, now(),
        CASE WHEN withheld = 'payload was deleted' THEN now() END, status, error, schema_version, retries > 0,
        nullif(retries, 0), nullif(max_retries, 0), payload_size,
        CASE WHEN withheld IS NULL THEN 'postgres_inline' ELSE 'metadata_only' END,
        CASE WHEN withheld IS NULL THEN substr($1, payload_at::int, payload_size::int) END,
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
