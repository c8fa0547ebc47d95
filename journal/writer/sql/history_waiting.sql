-- Finds the queue positions that resends can take over: those of attempts that have failed, wait for a
-- retry or are handed off.
--
-- $1  journal ids

SELECT message_id, attempt, partition_id, lane, seq
FROM waybill_waiting
WHERE message_id = ANY($1) AND state <> 'queued'
