-- Decides the fate of each old message: 'removed', or the first reason to keep it. The values are those of
-- retention.Fate. This is judge.sql for a store without Waybill's own tables, where false stands for each
-- test of those.
--
-- $1  journal ids
-- $2  the time after which a message must not have changed
-- $3  the time after which Kafka may still have a message
-- $4  as in judge.sql, and without effect

WITH starts AS (
    SELECT *
    FROM jsonb_to_recordset($4::jsonb) AS s(topic text, kafka_partition int, kafka_offset bigint)
)
SELECT message_id,
    CASE
        WHEN status = 'RECEIVED' OR false THEN 'waiting'
        WHEN status <> 'COMPLETED' AND NOT false THEN 'unresolved'
        WHEN resends.in_flight THEN 'resend-in-flight'
        WHEN payload_deleted_at IS NOT NULL OR false THEN 'erasure-marker'
        WHEN attempts.shared OR false THEN 'shared-id'
        WHEN changed_at >= $2 OR false THEN 'recently-changed'
        WHEN changed_at >= $3 OR false THEN 'still-in-kafka'
        ELSE 'removed'
    END
FROM bip_message_log l,
    LATERAL (
        SELECT max(requested_at) AS at,
            bool_or(status <> 'FAILED' AND replay_attempt > l.last_attempt) AS in_flight
        FROM bip_message_replay_audit
        WHERE message_id = l.message_id
    ) resends,
    LATERAL (
        SELECT max(occurred_at) AS at, bool_or(integration <> l.integration) AS shared
        FROM bip_message_attempt
        WHERE message_id = l.message_id
    ) attempts,
    LATERAL (SELECT max(updated_at) AS at FROM bip_step_outcome WHERE message_id = l.message_id) steps,
    greatest(updated_at, occurred_at, resends.at, attempts.at, steps.at) AS changed_at
WHERE message_id = ANY($1)
