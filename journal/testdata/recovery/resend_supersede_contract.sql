-- Replace resends that have not run.
-- Sent to the contract's tables alone. Written by `make generate`.

-- Parameters: $1 uuid[], $2 text[], $3 text[], $4 text
PREPARE resend_supersede_contract_1 (uuid[], text[], text[], text) AS
WITH given AS (
    SELECT *
    FROM (SELECT unnest($1) AS replay_id, unnest($2) AS status, unnest($3) AS error) r
)
UPDATE bip_message_replay_audit t
SET status = 'FAILED', error = $4
WHERE t.replay_id = ANY(ARRAY(SELECT replay_id FROM given WHERE true));
