-- Erases the content of attempt rows.
--
-- $1  journal ids
-- $2  integration

UPDATE bip_message_attempt
SET correlation_id = NULL, error = NULL, payload_bytes = NULL, payload_storage = 'metadata_only',
    payload_expires_at = NULL, payload_deleted_at = coalesce(payload_deleted_at, now()), replayable = false,
    replay_disabled_reason = 'payload was deleted', steps_json = '[]'
WHERE message_id = ANY($1) AND integration || '' = $2
