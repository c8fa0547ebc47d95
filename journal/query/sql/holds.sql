-- Lists a page of an integration's held keys, each with the first message of its queue and the number of
-- messages behind that. It reads one byte more of a key than the API shows, to tell that it goes on.
--
-- $1  integration
-- $2  the partition id to start after
-- $3  the lane to start after
-- $4  the state that the first message must have, or '' for any
-- $5  whether to list only overdue handoffs
-- $6  the most keys to return

SELECT h.partition_id, h.lane, w.seq, p.topic, p.kafka_partition, w.kafka_offset,
    substr(coalesce(w.record_key, m.record_key), 1, 4097), coalesce(m.original_id, w.message_id), w.attempt,
    w.state,
    coalesce(w.verdict, w.reason, ''), coalesce(w.job_id, ''), w.tries, w.due_at, w.overdue, w.by_position,
    h.held_at,
    (SELECT count(*) - 1 FROM waybill_waiting WHERE (partition_id, lane) = (h.partition_id, h.lane))
FROM waybill_hold h
JOIN waybill_partition p USING (partition_id)
CROSS JOIN LATERAL (
    SELECT *, coalesce(state = 'handoff' AND due_at < now(), false) AS overdue
    FROM waybill_waiting
    WHERE (partition_id, lane) = (h.partition_id, h.lane)
    ORDER BY seq LIMIT 1
) w
LEFT JOIN waybill_message m ON m.message_id = w.message_id
WHERE p.integration = $1
    AND (h.partition_id, h.lane) > ($2, $3)
    AND $4 IN ('', w.state)
    AND (w.overdue OR NOT $5)
ORDER BY 1, 2 LIMIT $6
