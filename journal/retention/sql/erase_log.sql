-- Erases the content of log rows. updated_at stays, since nothing was processed.
--
-- $1  journal ids
-- $2  integration

UPDATE bip_message_log
SET correlation_id = NULL, error = NULL, payload_bytes = NULL, payload_storage = 'metadata_only',
    payload_expires_at = NULL, payload_deleted_at = coalesce(payload_deleted_at, now()), replayable = false,
    replay_disabled_reason = 'payload was deleted'
WHERE message_id = ANY($1) AND integration || '' = $2
