-- Reads the claims of some ids: who has each id, and which record it came in. The payload's fingerprint is
-- 0 if the claim is another integration's, is erased, or has none.
--
-- $1  journal ids
-- $2  integration

SELECT message_id, integration, topic, kafka_partition, kafka_offset, received_at, erased_at IS NOT NULL,
    coalesce(CASE WHEN integration = $2 AND erased_at IS NULL THEN fingerprint END, 0)
FROM waybill_message
WHERE message_id = ANY($1)
