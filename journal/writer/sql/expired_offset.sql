-- Returns the offset from which a group that has no offset in Kafka goes on, or no row if the journal knows
-- nothing of that group in that partition. The offset is -1 if waybill_progress has all that was journalled.
--
-- Kafka also drops the offsets of a topic that is deleted, so the topic's id must be known and the same.
--
-- $1  integration
-- $2  topic
-- $3  Kafka partition
-- $4  consumer group
-- $5  topic id
-- $6  the UUID of all zeros, which stands for an unknown topic id

SELECT committed_offset
FROM waybill_partition p
WHERE (integration, topic, kafka_partition) = ($1, $2, $3)
    AND consumer_group = $4
    AND topic_id = $5
    AND topic_id <> $6
    AND (committed_offset >= 0 OR EXISTS (SELECT FROM waybill_progress g WHERE g.partition_id = p.partition_id))
