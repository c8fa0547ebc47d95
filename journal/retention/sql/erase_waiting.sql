-- Erases the stored records of waiting messages. Each keeps its position in its queue, and is read from
-- Kafka when its turn comes.
--
-- $1  journal ids
-- $2  integration

UPDATE waybill_waiting w
SET by_position = true, record_key = NULL, headers = NULL, record_value = NULL, reason = NULL,
    steps_json = '[]', verdict = CASE WHEN verdict IS NOT NULL THEN 'The message failed.' END
WHERE message_id = ANY($1)
    AND (SELECT p.integration FROM waybill_partition p WHERE p.partition_id = w.partition_id) = $2
