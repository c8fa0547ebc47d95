-- Returns the places of the markers that their message can no longer need. The message has completed in
-- the marker's attempt or a later one, and the ledger has the step; or it has been pruned, which leaves
-- neither a log row nor a claim. The two conditions that depend on the store's tables are filled in.
--
-- $1  integration
-- $2  producers' ids
-- $3  their scoped ids
-- $4  step ids
-- $5  attempts

SELECT m.place::int
FROM unnest($2::text[], $3::text[], $4::text[], $5::int[]) WITH ORDINALITY m (id, scoped_id, step_id, attempt, place)
WHERE coalesce((
    SELECT l.status = 'COMPLETED' AND l.last_attempt >= m.attempt AND %s
    FROM bip_message_log l
    WHERE l.message_id = ANY(ARRAY[m.id, m.scoped_id]) AND l.integration || '' = $1
    LIMIT 1
), %s)
