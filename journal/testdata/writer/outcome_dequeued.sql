-- Write the outcome of a message that leaves its key's queue.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 text[],
--     $8 bigint[], $9 uuid[], $10 bigint[]
PREPARE outcome_dequeued_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], text[], bigint[],
    uuid[], bigint[]) AS
WITH share AS (
    SELECT *
    FROM (
        SELECT unnest($1) AS partition_id, unnest($2) AS epoch, unnest($3) AS serial, unnest($4) AS written,
            unnest($5) AS seq_base, unnest($6) AS offsets
    ) r
),
fence AS (
    UPDATE waybill_partition p
    SET write_serial = CASE
        WHEN p.epoch = share.epoch AND p.write_serial BETWEEN share.written AND share.serial - 1 THEN share.serial END,
        seq_base = share.seq_base
    FROM share
    WHERE p.partition_id = share.partition_id
    RETURNING 1
),
progress AS (
    INSERT INTO waybill_progress (partition_id, offsets)
    SELECT partition_id, offsets::int8multirange
    FROM share
    WHERE offsets <> '{}'
),
vacated AS (
    DELETE FROM waybill_waiting
    WHERE message_id = ANY($7)
        AND ((partition_id, lane, seq) IN (
            SELECT partition_id::int, lane, seq
            FROM (SELECT unnest($8) AS partition_id, unnest($9) AS lane, unnest($10) AS seq) r
        )) IS TRUE AND (SELECT count(*) FROM fence) >= 0
)
SELECT
WHERE false;
