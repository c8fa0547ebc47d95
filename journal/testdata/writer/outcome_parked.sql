-- Write the outcome of a message that joins its key's queue.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 bigint[], $3 bigint[], $4 bigint[], $5 bigint[], $6 text[], $7 text[],
--     $8 bigint[], $9 uuid[], $10 bigint[], $11 text[], $12 bigint[], $13 text[], $14 bigint[], $15 text[],
--     $16 text[], $17 boolean[], $18 bigint[], $19 text[], $20 uuid[], $21 bigint[], $22 timestamptz[],
--     $23 bigint[], $24 boolean[], $25 bytea[], $26 boolean[], $27 bytea[], $28 bytea[]
PREPARE outcome_parked_1 (bigint[], bigint[], bigint[], bigint[], bigint[], text[], text[], bigint[], uuid[],
    bigint[], text[], bigint[], text[], bigint[], text[], text[], boolean[], bigint[], text[], uuid[],
    bigint[], timestamptz[], bigint[], boolean[], bytea[], boolean[], bytea[], bytea[]) AS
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
parked AS (
    INSERT INTO waybill_waiting AS t (partition_id, lane, seq, message_id, attempt, state, due_at, reason,
        job_id, verdict, tries, steps_json, topic_id, kafka_offset, record_timestamp, record_size,
        by_position, lacks_headers, record_key, headers, record_value)
    SELECT partition_id, lane, seq, message_id, attempt, state,
        CASE
            WHEN state IN ('retrying', 'snoozed') OR due_micros > 0 THEN now() + due_micros * interval '1 microsecond' END,
        CASE WHEN NOT erased THEN nullif(reason, '') END, nullif(job_id, ''),
        CASE
            WHEN NOT dead_letter THEN NULL
            WHEN erased THEN 'The message failed.'
            ELSE nullif(reason, '') END, tries, CASE WHEN erased THEN '[]' ELSE steps END::jsonb, topic_id,
        kafka_offset, coalesce(record_timestamp, now()), record_size, by_position OR erased, lacks_headers,
        CASE WHEN NOT erased THEN record_key END, CASE WHEN NOT erased THEN headers END,
        CASE WHEN NOT erased THEN record_value END
    FROM (
        SELECT *,
            r.message_id = ANY(ARRAY(
                SELECT message_id
                FROM waybill_message
                WHERE erased_at IS NOT NULL AND message_id = ANY($7)
            )) AS erased
        FROM (
            SELECT unnest($8) AS partition_id, unnest($9) AS lane, unnest($10) AS seq,
                unnest($11) AS message_id, unnest($12) AS attempt, unnest($13) AS state,
                unnest($14) AS due_micros, unnest($15) AS reason, unnest($16) AS job_id,
                unnest($17) AS dead_letter, unnest($18) AS tries, unnest($19) AS steps,
                unnest($20) AS topic_id, unnest($21) AS kafka_offset, unnest($22) AS record_timestamp,
                unnest($23) AS record_size, unnest($24) AS by_position, unnest($25) AS record_key,
                unnest($26) AS lacks_headers, unnest($27) AS headers, unnest($28) AS record_value
        ) r
    ) given
    WHERE (SELECT count(*) FROM fence) >= 0
    ON CONFLICT (partition_id, lane, seq) DO UPDATE
    SET message_id = EXCLUDED.message_id,
        (attempt, state, due_at, reason, job_id, verdict, tries, steps_json) = (EXCLUDED.attempt,
            EXCLUDED.state, EXCLUDED.due_at, EXCLUDED.reason, EXCLUDED.job_id, EXCLUDED.verdict,
            EXCLUDED.tries, EXCLUDED.steps_json),
        topic_id = CASE WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.topic_id ELSE t.topic_id END,
        kafka_offset = CASE
            WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.kafka_offset
            ELSE t.kafka_offset END,
        record_timestamp = CASE
            WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.record_timestamp
            ELSE t.record_timestamp END,
        record_size = CASE
            WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.record_size
            ELSE t.record_size END,
        by_position = CASE
            WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.by_position
            ELSE t.by_position END,
        lacks_headers = CASE
            WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.lacks_headers
            ELSE t.lacks_headers END,
        record_key = CASE WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.record_key ELSE t.record_key END,
        headers = CASE WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.headers ELSE t.headers END,
        record_value = CASE
            WHEN t.attempt <> EXCLUDED.attempt THEN EXCLUDED.record_value
            ELSE t.record_value END
    RETURNING partition_id, lane, seq, state, due_at
),
held AS (
    INSERT INTO waybill_hold (partition_id, lane, due_at)
    SELECT DISTINCT ON (partition_id, lane) partition_id, lane,
        CASE WHEN state = 'queued' THEN now() WHEN state IN ('retrying', 'snoozed') THEN due_at END
    FROM parked
    ORDER BY partition_id, lane, seq
    ON CONFLICT DO NOTHING
)
SELECT
WHERE false;
