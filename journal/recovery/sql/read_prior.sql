-- Reads what an integration knows under a producer's id. The columns are the fields of recovery.Prior. A
-- journalled message is preferred to one that is only admitted, and then the producer's id to the scoped
-- one.
--
-- $1  integration
-- $2  the producer's id
-- $3  its scoped id

SELECT known.message_id, logged,
    EXISTS (
        SELECT FROM waybill_message
        WHERE message_id IN ($2, $3) AND integration || '' = $1 AND erased_at IS NOT NULL
    ),
    EXISTS (
        SELECT FROM waybill_action
        WHERE message_id IN ($2, $3)
            AND integration || '' = $1
            AND action = 'resend'
            AND payload_sha256 IS NOT NULL
    ),
    (
        SELECT payload_bytes
        FROM bip_message_attempt a
        WHERE (a.message_id, a.attempt) = (known.message_id, 1) AND a.integration || '' = $1
    ),
    coalesce(
        (
            SELECT payload_sha256
            FROM waybill_action
            WHERE message_id IN ($2, $3)
                AND integration || '' = $1
                AND action IN ('publish', 'publish-correction')
            ORDER BY action_id + 0 DESC LIMIT 1
        ),
        ''
    )
FROM (
    SELECT message_id, true AS logged
    FROM bip_message_log
    WHERE message_id IN ($2, $3) AND integration || '' = $1
    UNION ALL
    SELECT message_id, false
    FROM waybill_message
    WHERE message_id IN ($2, $3) AND integration || '' = $1
) known
ORDER BY logged DESC, known.message_id = $2 DESC LIMIT 1
