-- Withdraws the resends of erased messages that are in the inbox or on their way there. They cannot run
-- without their payload.
--
-- $1  journal ids
-- $2  integration

WITH queued AS (
    DELETE FROM waybill_inbox
    WHERE message_id = ANY($1) AND integration = $2
    RETURNING message_id, attempt
)
UPDATE bip_message_replay_audit r
SET status = 'FAILED', error = 'Not run: the message was erased.'
WHERE message_id = ANY($1)
    AND integration || '' = $2
    AND (
        (message_id, replay_attempt) IN (TABLE queued) AND status = 'PUBLISHED'
        OR status = 'REQUESTED'
            AND EXISTS (
                SELECT FROM waybill_action a
                WHERE (a.message_id, a.replay_id) = (r.message_id, r.replay_id) AND through_journal
            )
    )
