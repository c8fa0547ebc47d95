-- Write the outcome of a waiting message whose record has left Kafka.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 text, $8 text[],
--     $9 text[], $10 bigint[], $11 text[], $12 text[], $13 text[], $14 bigint[], $15 text[], $16 text[],
--     $17 text, $18 text[]
PREPARE outcome_gone_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], text, text[], text[],
    bigint[], text[], text[], text[], bigint[], text[], text[], text, text[]) AS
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
),
gone AS (
    SELECT *
    FROM (
        SELECT unnest($13) AS message_id, unnest($14) AS attempt, unnest($15) AS mark, unnest($16) AS reason
    ) r
    WHERE (SELECT count(*) FROM fence) >= 0
),
gone_attempts AS (
    UPDATE bip_message_attempt t
    SET status = 'FAILED', error = gone.reason, occurred_at = now()
    FROM gone
    WHERE (t.message_id, t.attempt, t.status) = (gone.message_id, gone.attempt, 'RECEIVED')
    RETURNING 1
),
gone_logs AS (
    UPDATE bip_message_log t
    SET status = 'FAILED', error = gone.reason, updated_at = now()
    FROM gone
    WHERE (t.message_id, t.last_attempt, t.status) = (gone.message_id, gone.attempt, 'RECEIVED')
        AND (SELECT count(*) FROM gone_attempts) >= 0
),
changed AS (
    INSERT INTO waybill_changed (integration, message_ids)
    VALUES ($17, $18)
)
SELECT
WHERE false;
