-- Reads the log rows of some ids, whichever integration has them. The last column is the time of the
-- integration's first attempt. A row that was written only once has that time itself, which spares a
-- look-up.
--
-- $1  journal ids
-- $2  integration

SELECT message_id, integration, last_attempt, status = 'COMPLETED', payload_deleted_at IS NOT NULL,
    CASE
        WHEN last_attempt = 1 AND updated_at = occurred_at THEN occurred_at
        ELSE (
            SELECT min(occurred_at) FILTER (WHERE a.integration = $2)
            FROM bip_message_attempt a
            WHERE a.message_id = l.message_id
        )
    END
FROM bip_message_log l
WHERE message_id = ANY($1)
