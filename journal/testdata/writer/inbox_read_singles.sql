-- Read those that are not a bulk job's.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 text, $2 text, $3 integer, $4 bigint[], $5 bigint, $6 bigint
PREPARE inbox_read_singles_1 (text, text, integer, bigint[], bigint, bigint) AS
SELECT seq, message_id, kafka_offset, coalesce(record_timestamp, queued_at), by_position, lacks_headers,
    record_key, headers, record_value
FROM (
    SELECT *, sum(record_size) OVER (ORDER BY seq) - record_size AS before
    FROM (
        SELECT *
        FROM waybill_inbox
        WHERE (integration, topic, kafka_partition) = ($1, $2, $3) AND single
            AND seq NOT IN (SELECT unnest($4::bigint[]))
        ORDER BY seq
        LIMIT $5
    ) oldest
) sized
WHERE before < $6
ORDER BY seq;
