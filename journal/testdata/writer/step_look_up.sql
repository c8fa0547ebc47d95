-- Read a step by its key.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 text
PREPARE step_look_up_1 (text) AS
SELECT status = 'DELIVERED', s.updated_at, coalesce(s.target_ref, ''),
    (SELECT result FROM waybill_step_result v WHERE v.idempotency_key = s.idempotency_key)
FROM bip_step_outcome s
WHERE idempotency_key = $1;
