-- Counts the next log rows in time order, about 20,000 at most, and returns the time that it has reached.
--
-- $1  integration
-- $2  the time up to which rows have been counted
-- $3  the time to stop at

WITH through AS (
    SELECT coalesce(
        (
            SELECT occurred_at
            FROM bip_message_log
            WHERE integration = $1 AND occurred_at > $2 AND occurred_at <= $3
            ORDER BY 1 OFFSET 20000 LIMIT 1
        ),
        greatest($2, $3)
    ) AS at
),
-- A row is known if it has failed or waited before. Its completion is charted when it is recounted.
page AS (
    SELECT message_id, occurred_at, status = 'COMPLETED' AS completed,
        CASE
            WHEN status = 'COMPLETED' AND last_attempt = 1 AND updated_at = occurred_at THEN false
            ELSE EXISTS (SELECT FROM waybill_failure f WHERE f.message_id = l.message_id OFFSET 0)
        END AS known
    FROM bip_message_log l
    WHERE integration = $1 AND occurred_at > $2 AND occurred_at <= (TABLE through)
),
-- Rows that have not completed are left for a recount, a thousand ids to a row.
noted AS (
    INSERT INTO waybill_changed (integration, message_ids, changed_at, watched_since)
    SELECT $1, array_agg(message_id), $2, NULL::timestamptz
    FROM (
        SELECT message_id, row_number() OVER () / 1000 AS part
        FROM (SELECT message_id FROM page WHERE NOT completed AND NOT known) ids
    ) parts
    GROUP BY part
),
charted AS (
    INSERT INTO waybill_series AS t (integration, at, completed)
    SELECT $1, date_bin('10 seconds', occurred_at, 'epoch'), count(*)
    FROM page
    WHERE completed AND NOT known
    GROUP BY 2
    ON CONFLICT (integration, at) DO UPDATE
    SET completed = t.completed + EXCLUDED.completed
)
UPDATE waybill_tally
SET counted_through = (TABLE through), messages = messages + (SELECT count(*) FROM page)
WHERE integration = $1
RETURNING counted_through
