-- Record a failed step with the start of its answer.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 text[], $2 text[], $3 text[], $4 text[], $5 text[], $6 text[], $7 text[], $8 text[],
--     $9 bytea[], $10 text, $11 text[], $12 bigint[], $13 text[], $14 timestamptz[], $15 timestamptz[],
--     $16 bigint[], $17 bytea[], $18 boolean[], $19 text[]
PREPARE step_error_body_1 (text[], text[], text[], text[], text[], text[], text[], text[], bytea[], text,
    text[], bigint[], text[], timestamptz[], timestamptz[], bigint[], bytea[], boolean[], text[]) AS
WITH step AS (
    SELECT *,
        r.message_id = ANY(ARRAY(
            SELECT message_id
            FROM waybill_message
            WHERE erased_at IS NOT NULL AND message_id = ANY($1)
        )) AS erased
    FROM (
        SELECT unnest($2) AS idempotency_key, unnest($3) AS message_id, unnest($4) AS step_id,
            unnest($5) AS status, unnest($6) AS endpoint_uri, unnest($7) AS target_ref, unnest($8) AS error,
            unnest($9) AS result
    ) r
    WHERE true
),
error_bodies AS (
    INSERT INTO waybill_error_body (integration, message_id, attempt, step_id, occurred_at, expires_at,
        status_code, body, cut)
    SELECT $10, message_id, attempt, step_id, occurred_at, expires_at, status_code, body, cut
    FROM (
        SELECT unnest($11) AS message_id, unnest($12) AS attempt, unnest($13) AS step_id,
            unnest($14) AS occurred_at, unnest($15) AS expires_at, unnest($16) AS status_code,
            unnest($17) AS body, unnest($18) AS cut
    ) r
    WHERE NOT r.message_id = ANY(ARRAY(
        SELECT message_id
        FROM waybill_message
        WHERE erased_at IS NOT NULL AND message_id = ANY($19)
    ))
    ON CONFLICT (message_id, attempt, step_id) DO UPDATE
    SET (occurred_at, expires_at, status_code, body, cut) = (EXCLUDED.occurred_at, EXCLUDED.expires_at,
        EXCLUDED.status_code, EXCLUDED.body, EXCLUDED.cut)
)
INSERT INTO bip_step_outcome AS o (idempotency_key, message_id, step_id, status, endpoint_uri, target_ref,
    error, occurred_at, updated_at)
SELECT idempotency_key, message_id, step_id, status, CASE WHEN NOT erased THEN endpoint_uri END,
    CASE WHEN NOT erased THEN nullif(target_ref, '') END, CASE WHEN NOT erased THEN nullif(error, '') END,
    now(), now()
FROM step
ON CONFLICT (idempotency_key) DO UPDATE
SET (status, endpoint_uri, target_ref, error, occurred_at, updated_at) = (EXCLUDED.status,
    EXCLUDED.endpoint_uri, EXCLUDED.target_ref, EXCLUDED.error, now(), now())
WHERE o.status <> 'DELIVERED' OR EXCLUDED.status = 'DELIVERED';
