-- Sets erased_at in the messages' claims, which stops the runtime from storing their content again, and
-- erases what the claims hold. An id without a claim gets one, unless another integration has that id.
--
-- $1  journal ids
-- $2  integration

INSERT INTO waybill_message AS t (
    message_id, integration, topic, kafka_partition, kafka_offset, value_is_null, erased_at
)
SELECT id, $2::text, '', -1, -1, false, now()
FROM unnest($1::text[]) id
WHERE coalesce(
    (SELECT integration FROM waybill_message WHERE message_id = id),
    (SELECT integration FROM bip_message_log WHERE message_id = id), $2::text
) = $2::text
ORDER BY id COLLATE "C"
ON CONFLICT (message_id) DO UPDATE
SET record_key = NULL, key_hash = NULL, headers = NULL, withheld_headers = NULL, fingerprint = NULL,
    erased_at = coalesce(t.erased_at, now())
WHERE t.integration = EXCLUDED.integration
