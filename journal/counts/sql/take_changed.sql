-- Removes the oldest notes of changed messages, and returns their ids for a recount.
--
-- $1  integration
-- $2  the number of ids at which to stop

WITH taken AS (
    DELETE FROM waybill_changed
    WHERE change_id = ANY(ARRAY(
        SELECT change_id
        FROM (
            SELECT change_id, sum(size) OVER (ORDER BY due_at, change_id) - size AS before
            FROM (
                SELECT change_id, due_at, cardinality(message_ids) AS size
                FROM waybill_changed
                WHERE integration = $1 AND due_at <= now()
                ORDER BY due_at LIMIT 500
            ) due
        ) sums
        WHERE before < $2
    ))
    RETURNING message_ids, watched_since
),
-- An id whose resend another adapter will process is noted again while that resend is in flight: ever less
-- often, and for a day at most.
again AS (
    INSERT INTO waybill_changed (integration, message_ids, due_at, changed_at, watched_since)
    SELECT $1, array_agg(id), next, next, watched_since
    FROM taken, unnest(message_ids) id,
        greatest(now() + interval '1 second', now() + (now() - watched_since) / 10) next
    WHERE watched_since > now() - interval '24 hours'
        AND (
            SELECT EXISTS (
                SELECT FROM bip_message_replay_audit r
                WHERE r.message_id = l.message_id
                    AND r.replay_attempt > l.last_attempt
                    AND r.status <> 'FAILED'
                OFFSET 0
            )
            FROM bip_message_log l
            WHERE l.message_id = id
        )
    GROUP BY watched_since, next
)
SELECT array_agg(DISTINCT id COLLATE "C")
FROM taken, unnest(message_ids) id
