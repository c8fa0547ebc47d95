-- Record what job 1 did with its items.
-- Sent to Waybill's own tables. Written by `make generate`.

-- Parameters: $1 bigint[], $2 text[], $3 text[]
PREPARE job_record_1 (bigint[], text[], text[]) AS
WITH given AS (
    SELECT *, (SELECT ctid FROM waybill_job_item WHERE (job_id, state, seq) = (1, 'pending', r.seq)) AS place
    FROM (SELECT unnest($1) AS seq, unnest($2) AS state, unnest($3) AS note) r
),
moved AS (
    UPDATE waybill_job_item t
    SET state = given.state, note = nullif(given.note, '')
    FROM given
    WHERE t.ctid = (SELECT given.place) AND t.state || '' = 'pending'
    RETURNING t.state
)
UPDATE waybill_job
SET completed = completed + (SELECT count(*) FROM moved WHERE state = 'completed'),
    failed_again = failed_again + (SELECT count(*) FROM moved WHERE state = 'failed-again'),
    skipped = skipped + (SELECT count(*) FROM moved WHERE state = 'skipped'),
    left_alone = left_alone + (SELECT count(*) FROM moved WHERE state = 'left'),
    published = published + (SELECT count(*) FROM moved WHERE state = 'published'),
    pending = pending - (SELECT count(*) FROM moved)
WHERE job_id = 1 AND EXISTS (TABLE moved);
