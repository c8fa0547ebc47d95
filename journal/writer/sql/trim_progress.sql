-- Records Kafka's committed offset, and replaces a partition's progress rows by one that has the offsets
-- beyond it.
--
-- $1  partition id
-- $2  the lease's epoch
-- $3  the committed offset
-- $4  the serial of the lease's last durable write

-- A store that has lost writes keeps its old offset, from which the next owner reads Kafka again.
WITH intact AS (
    UPDATE waybill_partition
    SET committed_offset = $3
    WHERE partition_id = $1 AND epoch = $2 AND write_serial >= $4
    RETURNING 1
),
noted AS (
    DELETE FROM waybill_progress
    WHERE partition_id = $1 AND EXISTS (TABLE intact)
    RETURNING offsets
)
INSERT INTO waybill_progress (partition_id, offsets)
SELECT $1, range_agg(offsets) * int8multirange(int8range($3, NULL))
FROM noted
WHERE upper(offsets) > $3
HAVING count(*) > 0
