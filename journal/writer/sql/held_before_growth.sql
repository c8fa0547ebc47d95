-- Counts the held keys of a topic's older partitions, for a partition that was added to the topic and has
-- had no owner yet. For any other partition it returns 0.
--
-- $1  integration
-- $2  topic
-- $3  Kafka partition

SELECT count(*)
FROM waybill_partition p
JOIN waybill_hold h ON h.partition_id = p.partition_id
WHERE (p.integration, p.topic) = ($1, $2)
    AND p.first_partition_count <= $3
    -- The lanes from here on are those of single messages, which hold no key.
    AND h.lane < 'ffffffff-ffff-ffff-0000-000000000000'
    AND NOT EXISTS (SELECT FROM waybill_partition WHERE (integration, topic, kafka_partition) = ($1, $2, $3))
