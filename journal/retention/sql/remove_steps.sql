-- Deletes the ledger rows of pruned messages, whose log rows must be gone already. Camel files the steps of
-- "a:b" under "a" (STP-15). So rows are found by the keys in the attempts as well as by id, and a row is
-- spared if its key could be that of a message that stays.
--
-- $1  journal ids
-- $2  the time after which a row must not have changed

DELETE FROM bip_step_outcome s
WHERE idempotency_key = ANY(ARRAY(
    SELECT idempotency_key
    FROM bip_step_outcome
    WHERE message_id = ANY($1)
    UNION
    SELECT jsonb_path_query(steps_json, 'lax $[*].idempotencyKey') #>> '{}'
    FROM bip_message_attempt
    WHERE message_id = ANY($1)
))
    AND updated_at < $2
    AND NOT EXISTS (
        SELECT FROM string_to_array(s.idempotency_key, ':') part,
            generate_series(1, cardinality(part) - 1) n,
            LATERAL (
                SELECT FROM bip_message_log
                WHERE message_id = array_to_string(part[1:n], ':')
                LIMIT 1
            ) stays
    )
