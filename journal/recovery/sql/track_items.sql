-- Finds out how the resends of a bulk job's published items have ended, and updates those items and the
-- job's counts. Returns how many had ended, or no row for none.
--
-- $1  job id
-- $2  the seq to start after
-- $3  the most items to examine

-- The items whose resend has run or was withdrawn, or whose message was pruned. place is the item's ctid.
WITH given AS MATERIALIZED (
    SELECT place,
        CASE
            WHEN status IS NULL OR withdrawal IS NOT NULL THEN 'left'
            WHEN status = 'COMPLETED' THEN 'completed'
            ELSE 'failed-again'
        END AS state,
        CASE
            WHEN status IS NULL THEN 'It was pruned before its outcome was known.'
            ELSE withdrawal
        END AS note
    FROM (
        SELECT ctid AS place, *
        FROM waybill_job_item
        WHERE job_id = $1 AND state = 'published' AND seq > $2
        ORDER BY seq LIMIT $3
    ) i
    LEFT JOIN LATERAL (
        SELECT status, last_attempt
        FROM bip_message_log
        WHERE message_id = i.message_id
        OFFSET 0
    ) l ON true
    LEFT JOIN LATERAL (
        SELECT CASE WHEN starts_with(error, 'Not run: ') THEN error END AS withdrawal
        FROM bip_message_replay_audit r
        WHERE r.message_id = i.message_id
            AND replay_attempt > i.attempt
            AND (l.status <> 'COMPLETED' OR l.last_attempt = i.attempt)
        ORDER BY replay_attempt DESC LIMIT 1
    ) r ON true
    WHERE status IS NULL OR withdrawal IS NOT NULL OR last_attempt > attempt AND status <> 'RECEIVED'
),
moved AS (
    UPDATE waybill_job_item t
    SET state = given.state, note = nullif(given.note, '')
    FROM given
    WHERE t.ctid = (SELECT given.place) AND t.state || '' = 'published'
    RETURNING t.state
)
UPDATE waybill_job
SET completed = completed + (SELECT count(*) FROM moved WHERE state = 'completed'),
    failed_again = failed_again + (SELECT count(*) FROM moved WHERE state = 'failed-again'),
    skipped = skipped + (SELECT count(*) FROM moved WHERE state = 'skipped'),
    left_alone = left_alone + (SELECT count(*) FROM moved WHERE state = 'left'),
    published = published - (SELECT count(*) FROM moved)
WHERE job_id = $1 AND EXISTS (TABLE moved)
RETURNING (SELECT count(*) FROM moved)
