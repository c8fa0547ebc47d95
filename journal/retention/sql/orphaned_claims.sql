-- Picks the claims that may be pruned: those that are old, have no log row, are no erasure marker, have no
-- scoped id that depends on them, and whose record has left Kafka.
--
-- $1  journal ids
-- $2  integration
-- $3  the time after which a message must not have changed
-- $4  the time after which Kafka may still have a message
-- $5  each partition's first offset, as a JSON array of {topic, kafka_partition, kafka_offset}
-- $6  the same as $4 for each topic, as a JSON object

SELECT array_agg(message_id)
FROM waybill_message m
WHERE message_id = ANY($1)
    AND m.integration = $2
    AND m.erased_at IS NULL
    AND m.received_at < least($3::timestamptz, coalesce(($6::jsonb ->> m.topic)::timestamptz, $4::timestamptz))
    AND NOT EXISTS (SELECT FROM bip_message_log l WHERE l.message_id = m.message_id OFFSET 0)
    AND NOT EXISTS (SELECT FROM waybill_message other WHERE other.original_id = m.message_id OFFSET 0)
    AND NOT EXISTS (
        SELECT FROM jsonb_to_recordset($5::jsonb) AS s(topic text, kafka_partition int, kafka_offset bigint)
        WHERE (s.topic, s.kafka_partition) = (m.topic, m.kafka_partition)
            AND m.kafka_offset >= s.kafka_offset
    )
