-- Write the outcome of a message with a tag.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 text, $8 text[],
--     $9 text[], $10 uuid[], $11 text[], $12 text[]
PREPARE outcome_tagged_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], text, text[], text[],
    uuid[], text[], text[]) AS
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
tags AS (
    INSERT INTO waybill_tag (message_id, name, digest, integration, value)
    SELECT message_id, name, digest, $7, nullif(value, '')
    FROM (SELECT unnest($8) AS message_id, unnest($9) AS name, unnest($10) AS digest, unnest($11) AS value) r
    WHERE NOT r.message_id = ANY(ARRAY(
        SELECT message_id
        FROM waybill_message
        WHERE erased_at IS NOT NULL AND message_id = ANY($12)
    )) AND (SELECT count(*) FROM waybill_tag t WHERE t.message_id = r.message_id) < 64
        AND (SELECT count(*) FROM fence) >= 0
    ON CONFLICT DO NOTHING
)
SELECT
WHERE false;
