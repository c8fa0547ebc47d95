-- Lists the transactions that are writing to a table that takes message content, or returns NULL for none.
-- A statement locks its tables before it takes its snapshot, so the locks show them all.
--
-- $1  the transactions to consider, or NULL for all

SELECT array_agg(DISTINCT virtualtransaction)
FROM pg_locks
WHERE mode = 'RowExclusiveLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND relation = ANY(
        '{bip_message_attempt,bip_step_outcome,waybill_message,waybill_partition,waybill_inbox}'::regclass[]
    )
    AND ($1::text[] IS NULL OR virtualtransaction = ANY($1))
