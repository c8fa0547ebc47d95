-- Read a step by its key.
-- Sent to the contract's tables alone. Written by `make generate`.

-- Parameters: $1 text
PREPARE step_look_up_contract_1 (text) AS
SELECT status = 'DELIVERED', s.updated_at, coalesce(s.target_ref, ''), NULL::bytea
FROM bip_step_outcome s
WHERE idempotency_key = $1;
