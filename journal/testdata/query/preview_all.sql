-- Preview a bulk skip with every condition.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 boolean, $2 text[], $3 text, $4 text[], $5 text, $6 bytea[], $7 text, $8 uuid, $9 text,
--     $10 text, $11 bytea[], $12 uuid, $13 text, $14 text, $15 text, $16 text, $17 text, $18 timestamptz,
--     $19 timestamptz, $20 timestamptz, $21 bigint
PREPARE preview_all_1 (boolean, text[], text, text[], text, bytea[], text, uuid, text, text, bytea[], uuid,
    text, text, text, text, text, timestamptz, timestamptz, timestamptz, bigint) AS
WITH member AS MATERIALIZED (
    SELECT message_id, arrived, kafka_offset, topic, in_flight, $1 OR replayable
        AND topic <> ALL($2::text[]) AS possible
    FROM (
        SELECT l.message_id, l.last_attempt,
            CASE l.status
                WHEN 'COMPLETED' THEN 'completed'
                WHEN 'RECEIVED' THEN 'waiting'
                ELSE coalesce((
                    SELECT 'skipped'
                    FROM waybill_mark k
                    WHERE (k.message_id, k.attempt, k.mark) = (l.message_id, l.last_attempt, 'skipped')
                ),
                    CASE l.replay_disabled_reason
                        WHEN 'delivery audit only; replay the original input instead' THEN 'audit-only'
                        ELSE 'failed' END) END AS state, coalesce(l.payload_size_bytes, 0) AS payload_size,
            EXISTS (
                SELECT
                FROM bip_message_replay_audit r
                WHERE r.message_id = l.message_id AND r.replay_attempt > l.last_attempt
                    AND r.status <> 'FAILED'
                OFFSET 0
            ) AS in_flight,
            coalesce(m.received_at,
                (SELECT min(occurred_at) FROM bip_message_attempt a WHERE a.message_id = l.message_id),
                l.occurred_at) AS arrived, m.kafka_offset, coalesce(m.topic, '') AS topic,
            coalesce((
                SELECT bool_and(state <> 'queued')
                FROM waybill_waiting w
                WHERE w.message_id = l.message_id
            ), l.replayable AND l.payload_bytes IS NOT NULL AND coalesce(l.payload_expires_at > now(), true)
                OR (l.payload_deleted_at IS NULL
                    AND l.replay_disabled_reason IS DISTINCT FROM 'replay disabled by policy'
                    AND (l.replay_disabled_reason = 'payload exceeds max inline size' AND m.kafka_offset >= 0
                        OR EXISTS (SELECT FROM waybill_waiting w WHERE w.message_id = l.message_id OFFSET 0))) IS TRUE)
            AND l.payload_deleted_at IS NULL AS replayable
        FROM (
            SELECT DISTINCT message_id
            FROM (
                SELECT $3::text AS message_id
                UNION ALL
                SELECT message_id
                FROM waybill_message
                WHERE original_id = $3
                UNION ALL
                SELECT message_id
                FROM waybill_conflict
                WHERE reused_id = $3
            ) found
        ) c
        CROSS JOIN LATERAL (SELECT * FROM bip_message_log WHERE message_id = c.message_id OFFSET 0) l
        LEFT JOIN LATERAL (
            SELECT *
            FROM waybill_message
            WHERE message_id = c.message_id AND integration = l.integration
            OFFSET 0
        ) m ON true
        WHERE l.integration || '' = ANY($4)
            AND ($3 IN (l.message_id, m.original_id)
                OR l.message_id IN (SELECT message_id FROM waybill_conflict WHERE reused_id = $3))
            AND l.correlation_id = $5
            AND (m.record_key = ANY($6) OR m.message_id IS NULL AND l.correlation_id = $7)
            AND (
                SELECT count(*)
                FROM waybill_tag t
                WHERE t.message_id = l.message_id AND t.integration = l.integration
                    AND (digest = $8 AND name = $9) IS TRUE
            ) > 0
            AND (($10 IN (l.message_id, m.original_id)
                OR l.message_id IN (SELECT message_id FROM waybill_conflict WHERE reused_id = $10))
                OR l.correlation_id = $10
                OR (m.record_key = ANY($11) OR m.message_id IS NULL AND l.correlation_id = $10)
                OR (
                    SELECT count(*)
                    FROM waybill_tag t
                    WHERE t.message_id = l.message_id AND t.integration = l.integration
                        AND (digest = $12) IS TRUE
                ) > 0)
            AND CASE l.status
                WHEN 'COMPLETED' THEN 'completed'
                WHEN 'RECEIVED' THEN 'waiting'
                ELSE coalesce((
                    SELECT 'skipped'
                    FROM waybill_mark k
                    WHERE (k.message_id, k.attempt, k.mark) = (l.message_id, l.last_attempt, 'skipped')
                ),
                    CASE l.replay_disabled_reason
                        WHEN 'delivery audit only; replay the original input instead' THEN 'audit-only'
                        ELSE 'failed' END) END = $13 AND l.status || '' = $14 AND m.event_type = $15
            AND strpos(lower(CASE
                WHEN strpos(l.error, '://') = 0 THEN l.error
                WHEN l.error ~ '"[\w+.:-]*://' THEN regexp_replace(regexp_replace(regexp_replace(l.error,
                    '(://)(?:[^"\n:]*:[^"\n]*|[^"\n/?#]*)@', '\1xxxxxx@', 'gi'),
                    '([?&;#](?:key|code|sig|pwd|cookie|set-cookie|[^=&\s]*[-_]key|[^=&\s]*(?:auth|apikey|api-key|api_key|assertion|bearer|credential|jwt|password|passwd|private-key|privatekey|secret|session|signature|subscription-key|token|accesskey|accountkey|accountsid|clientid|connectionstring|consumerkey|emailaddress|login|p12filename|passcode|passphrase|publickeyid|publishkey|queueownerawsaccountid|realm|sasljaasconfig|securerandom|serviceinstanceid|subscribekey|systemid|user|verificationcode|%)[^=&\s]*)=)(?:RAW\([^)]*\)|RAW\{[^}]*\})?[^&"\n]*',
                    '\1xxxxxx', 'gi'), '(invalid (?:port|URL escape) )"(?:[^"\\]|\\.)*"', '\1"xxxxxx"', 'gi')
                ELSE regexp_replace(regexp_replace(regexp_replace(l.error,
                    '(://)(?:[^\s:]*:[^\s]*|[^\s/?#]*)@', '\1xxxxxx@', 'gi'),
                    '([?&;#](?:key|code|sig|pwd|cookie|set-cookie|[^=&\s]*[-_]key|[^=&\s]*(?:auth|apikey|api-key|api_key|assertion|bearer|credential|jwt|password|passwd|private-key|privatekey|secret|session|signature|subscription-key|token|accesskey|accountkey|accountsid|clientid|connectionstring|consumerkey|emailaddress|login|p12filename|passcode|passphrase|publickeyid|publishkey|queueownerawsaccountid|realm|sasljaasconfig|securerandom|serviceinstanceid|subscribekey|systemid|user|verificationcode|%)[^=&\s]*)=)(?:RAW\([^)]*\)|RAW\{[^}]*\})?[^&\s]*',
                    '\1xxxxxx', 'gi'), '(invalid (?:port|URL escape) )"(?:[^"\\]|\\.)*"', '\1"xxxxxx"', 'gi') END),
                lower($16)) > 0
            AND (
                SELECT group_id
                FROM waybill_failure f
                WHERE (f.message_id, f.attempt) = (l.message_id, l.last_attempt)
            ) = $17 AND l.occurred_at >= $18 AND l.occurred_at < $19 AND l.updated_at <= $20
        OFFSET 0
    ) m
)
SELECT count(*), count(*) FILTER (WHERE in_flight), count(*) FILTER (WHERE NOT in_flight AND NOT possible),
    ARRAY(
        SELECT message_id
        FROM member
        WHERE possible AND NOT in_flight
        ORDER BY arrived, kafka_offset, message_id COLLATE "C"
        LIMIT $21
    ),
    (
        SELECT coalesce(jsonb_agg(o ORDER BY topic), '[]')
        FROM (SELECT topic, count(*) AS examined FROM member GROUP BY topic) o
    )
FROM member;
