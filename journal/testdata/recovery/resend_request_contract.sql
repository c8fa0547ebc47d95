-- Request resends.
-- Sent to the contract's tables alone. Written by `make generate`.

-- Parameters: $1 uuid[], $2 text[], $3 bigint[], $4 text[], $5 text[], $6 text[], $7 text[], $8 bytea[], $9 text
PREPARE resend_request_contract_1 (uuid[], text[], bigint[], text[], text[], text[], text[], bytea[], text) AS
WITH given AS (
    SELECT *
    FROM (
        SELECT unnest($1) AS replay_id, unnest($2) AS message_id, unnest($3) AS attempt,
            unnest($4) AS requested_by, unnest($5) AS reason, unnest($6) AS redo_steps, unnest($7) AS topic,
            unnest($8) AS correction
    ) r
)
INSERT INTO bip_message_replay_audit (replay_id, message_id, integration, replay_attempt, requested_by,
    reason, redo_steps, target_topic, status, requested_at)
SELECT replay_id, message_id, $9, attempt, nullif(requested_by, ''), nullif(reason, ''), redo_steps::jsonb,
    topic, 'REQUESTED', clock_timestamp()
FROM given;
