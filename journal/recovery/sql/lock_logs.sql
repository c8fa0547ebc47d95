-- Locks and reads the integration's log rows, in the order in which all writers lock them. Another
-- integration's row is read without a lock and without its payload.
--
-- $1  journal ids
-- $2  integration
-- $3  whether to return payloads

WITH own AS MATERIALIZED (
    SELECT *
    FROM bip_message_log
    WHERE message_id = ANY($1) AND integration || '' = $2
    ORDER BY message_id COLLATE "C"
    FOR NO KEY UPDATE
)
SELECT message_id, integration, status, last_attempt, schema_version, coalesce(correlation_id, ''),
    coalesce(content_type, ''), coalesce(source_system, ''), coalesce(target_system, ''),
    CASE WHEN $3 AND integration = $2 AND payload_storage = 'postgres_inline' THEN payload_bytes END,
    payload_deleted_at IS NOT NULL, coalesce(payload_expires_at <= now(), false), replayable,
    coalesce(replay_disabled_reason, ''), coalesce(payload_size_bytes, 0), updated_at, clock_timestamp()
FROM (
    TABLE own
    UNION ALL
    SELECT *
    FROM bip_message_log
    WHERE integration || '' <> $2
        AND message_id = ANY(ARRAY(SELECT unnest($1::text[]) EXCEPT SELECT message_id FROM own))
) l
