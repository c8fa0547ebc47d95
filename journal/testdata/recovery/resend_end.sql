-- Note that resends were published, or failed.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 uuid[], $2 text[], $3 text[]
PREPARE resend_end_1 (uuid[], text[], text[]) AS
WITH given AS (
    SELECT *
    FROM (SELECT unnest($1) AS replay_id, unnest($2) AS status, unnest($3) AS error) r
),
failed AS (
    UPDATE bip_message_replay_audit t
    SET status = 'FAILED', error = given.error
    FROM given
    WHERE t.replay_id = given.replay_id
        AND t.replay_id = ANY(ARRAY(SELECT replay_id FROM given WHERE status = 'FAILED'))
        AND CASE t.status WHEN 'REQUESTED' THEN true END
)
UPDATE bip_message_replay_audit t
SET status = 'PUBLISHED', published_at = now()
WHERE t.replay_id = ANY(ARRAY(SELECT replay_id FROM given WHERE status = 'PUBLISHED'))
    AND CASE t.status WHEN 'REQUESTED' THEN true END;
