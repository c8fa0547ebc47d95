-- Write the outcome of a duplicate that was filtered.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 text, $8 text[],
--     $9 text[], $10 bigint[], $11 text[], $12 text[]
PREPARE outcome_marked_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], text, text[], text[],
    bigint[], text[], text[]) AS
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
dispositions AS (
    INSERT INTO waybill_mark AS t (message_id, attempt, mark, integration, reason, times)
    SELECT message_id, attempt, mark, $7,
        max(CASE
            WHEN NOT r.message_id = ANY(ARRAY(
                SELECT message_id
                FROM waybill_message
                WHERE erased_at IS NOT NULL AND message_id = ANY($8)
            )) THEN nullif(reason, '') END), count(*)
    FROM (SELECT unnest($9) AS message_id, unnest($10) AS attempt, unnest($11) AS mark, unnest($12) AS reason) r
    GROUP BY 1, 2, 3
    ON CONFLICT (message_id, attempt, mark) DO UPDATE
    SET reason = EXCLUDED.reason, times = t.times + EXCLUDED.times, marked_at = now()
)
SELECT
WHERE false;
