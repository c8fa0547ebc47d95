-- Reserves the ready messages at the start of a held key's queue for the partition's owner. Returns whether
-- the lease still holds, the first seq after $6, and the last seq that it reserved. The caller locks the
-- waybill_hold row first.
--
-- $1  partition id
-- $2  the lease's epoch
-- $3  lane
-- $4  the most messages to reserve, or 0 for none
-- $5  the size in bytes at which to stop
-- $6  the seq to start after, or -1 for the whole queue

-- The first messages, and whether each may run now.
WITH head AS (
    SELECT seq, state, due_at, record_size,
        state = 'queued' OR state IN ('retrying', 'snoozed') AND due_at <= now() AS ready
    FROM waybill_waiting
    WHERE partition_id = $1 AND lane = $3 AND seq > $6
    ORDER BY seq LIMIT greatest($4, 1)
),
first AS (
    SELECT *
    FROM head
    ORDER BY seq LIMIT 1
),
-- The last message that has only ready ones before it, and starts within the byte limit.
page AS (
    SELECT max(seq) AS through
    FROM (
        SELECT seq, bool_and(ready) OVER w AS ready, sum(record_size) OVER w - record_size AS before
        FROM head
        WINDOW w AS (ORDER BY seq)
    ) h
    WHERE ready AND before < $5 AND $4 > 0
),
-- An empty queue frees its key.
freed AS (
    DELETE FROM waybill_hold
    WHERE partition_id = $1
        AND lane = $3
        AND $6 < 0
        AND NOT EXISTS (TABLE head)
        AND EXISTS (SELECT FROM waybill_partition WHERE partition_id = $1 AND epoch = $2)
),
-- Operators cannot change the messages up to running_through. The hold is due when its first message is.
kept AS (
    UPDATE waybill_hold
    SET running_through = page.through,
        due_at = CASE WHEN first.ready THEN now() WHEN first.state IN ('retrying', 'snoozed') THEN first.due_at END
    FROM first, page
    WHERE partition_id = $1
        AND lane = $3
        AND ($6 < 0 OR page.through IS NOT NULL)
        AND EXISTS (SELECT FROM waybill_partition WHERE partition_id = $1 AND epoch = $2)
)
SELECT EXISTS (SELECT FROM waybill_partition WHERE partition_id = $1 AND epoch = $2),
    (SELECT seq FROM first), (TABLE page)
