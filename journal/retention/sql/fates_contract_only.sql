-- Decides the fate of each old message: 'removed', or the first reason to keep it. The values are those of
-- retention.Fate. This is fates.sql without the tests of Waybill's own tables.
--
-- $1  journal ids
-- $2  the time after which a message must not have changed
-- $3  the time after which Kafka may still have a message

SELECT message_id,
    CASE
        WHEN status = 'RECEIVED' THEN 'waiting'
        WHEN status <> 'COMPLETED' THEN 'unresolved'
        WHEN resends.in_flight THEN 'resend-in-flight'
        WHEN payload_deleted_at IS NOT NULL THEN 'erasure-marker'
        WHEN attempts.shared THEN 'shared-id'
        WHEN changed_at >= $2 THEN 'recently-changed'
        WHEN changed_at >= $3 THEN 'still-in-kafka'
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
