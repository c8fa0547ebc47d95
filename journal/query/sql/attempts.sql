-- Reads a message's last 200 attempts, newest first, with their steps and dispositions. If an attempt
-- skipped more than 10 steps, those are counted and not listed.
--
-- $1  journal id
-- $2  integration

SELECT occurred_at, attempt, status, coalesce(error, ''), coalesce(auto_redelivery_count, 0),
    CASE WHEN skipped > 10 THEN ran ELSE steps_json END, CASE WHEN skipped > 10 THEN skipped ELSE 0 END,
    ARRAY(
        SELECT mark
        FROM waybill_mark k
        WHERE (k.message_id, k.attempt) = (a.message_id, a.attempt) AND k.integration || '' = $2
    )
FROM (
    SELECT *
    FROM bip_message_attempt
    WHERE message_id = $1 AND integration || '' = $2
    ORDER BY attempt DESC LIMIT 200
) a,
    LATERAL (
        SELECT count(*) FILTER (WHERE step->>'status' = 'SKIPPED') AS skipped,
            jsonb_agg(step) FILTER (WHERE step->>'status' IS DISTINCT FROM 'SKIPPED') AS ran
        FROM jsonb_array_elements(CASE jsonb_typeof(steps_json) WHEN 'array' THEN steps_json END) step
    ) steps
ORDER BY attempt DESC
