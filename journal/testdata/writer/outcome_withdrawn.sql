-- Write the outcome of a resend that was not run.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 uuid[], $8 text[]
PREPARE outcome_withdrawn_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], uuid[], text[]) AS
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
withdrawal AS (
    SELECT *
    FROM (SELECT unnest($7) AS replay_id, unnest($8) AS error) r
    WHERE (SELECT count(*) FROM fence) >= 0
),
withdrawn AS (
    UPDATE bip_message_replay_audit t
    SET status = 'FAILED', error = withdrawal.error
    FROM withdrawal
    WHERE t.replay_id = withdrawal.replay_id AND t.replay_id = ANY(ARRAY(SELECT replay_id FROM withdrawal))
)
SELECT
WHERE false;
