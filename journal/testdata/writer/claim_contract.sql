-- Admit a record with a new id.
-- Sent to the contract's tables alone. Written by `make generate`.

-- Parameters: $1 text[]
PREPARE claim_contract_1 (text[]) AS
WITH logged AS (
    SELECT message_id
    FROM bip_message_log
    WHERE message_id = ANY($1)
)
SELECT 'seen ' || message_id
FROM (SELECT message_id FROM logged UNION SELECT message_id FROM bip_step_outcome WHERE message_id = ANY($1)) seen;
