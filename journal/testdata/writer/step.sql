-- Record a step.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 text[], $2 text[], $3 text[], $4 text[], $5 text[], $6 text[], $7 text[], $8 text[], $9 bytea[]
PREPARE step_1 (text[], text[], text[], text[], text[], text[], text[], text[], bytea[]) AS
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
