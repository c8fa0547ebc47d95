-- Admit a new id, for an integration without steps.
-- Sent to the contract's tables alone. Written by `make generate`.

-- Parameters: $1 text[]
PREPARE claim_no_ledger_contract_1 (text[]) AS
WITH logged AS (
    SELECT message_id
    FROM bip_message_log
    WHERE message_id = ANY($1)
)
SELECT 'seen ' || message_id
FROM (SELECT message_id FROM logged) seen;
