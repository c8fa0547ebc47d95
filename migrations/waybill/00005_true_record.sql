-- Resends that go through the journal, payload fingerprints, and what it takes to
-- notice a store that has gone back in time. Older replicas can keep running.

-- +goose Up

-- All locks or none, and never a long wait: a lock request that waits blocks every
-- running replica behind it.
-- +goose StatementBegin
DO $$
BEGIN
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '250ms';
            LOCK TABLE waybill_partition, waybill_waiting, waybill_message, waybill_action;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(random() / 2);
        END;
    END LOOP;
END $$;
-- +goose StatementEnd

ALTER TABLE waybill_message
    -- 32 bits that name a secret from outside the store, and 32 bits of the payload's
    -- hash under that secret. NULL where the payload was not read, or is erased.
    ADD COLUMN fingerprint bigint,
    -- The names of the credential-like headers that were left out of headers.
    ADD COLUMN withheld_headers jsonb;

-- A resend that came through waybill_inbox has no record of its own in Kafka. Its
-- kafka_offset is that of the record that it repeats, and it keeps its headers even
-- when by_position is true.
ALTER TABLE waybill_waiting
    -- Credential-like headers were left out, and are read from Kafka again.
    ADD COLUMN lacks_headers boolean NOT NULL DEFAULT false;

ALTER TABLE waybill_partition
    -- Every record before this offset is in this store. waybill_progress has those after it.
    ADD COLUMN committed_offset bigint,
    -- The epoch that found the store to be behind Kafka's commit. Until a commit of
    -- that epoch exists, each new owner goes back to committed_offset.
    ADD COLUMN reread_epoch bigint NOT NULL DEFAULT 0;

-- What the contract's audit row cannot say about a resend. NULL in rows of older releases.
ALTER TABLE waybill_action
    ADD COLUMN through_journal boolean,
    -- Its payload is not that of the attempt before, so its steps get new idempotency keys.
    ADD COLUMN new_payload boolean,
    -- The steps that it redoes get new idempotency keys.
    ADD COLUMN new_request boolean,
    -- It does not run if a newer message of its key has completed.
    ADD COLUMN unless_overtaken boolean,
    -- A step that was delivered between these two times had another payload than this
    -- resend's. started_at is kept only for a resend that changes a payload or a key.
    ADD COLUMN payload_since timestamptz,
    ADD COLUMN started_at timestamptz,
    -- The names of the headers that it went without.
    ADD COLUMN lost_headers jsonb;

-- Resends for a topic that Waybill does not write to. The partition's owner takes
-- them in seq order, and deletes each with its outcome. The columns from
-- kafka_offset on are as in waybill_waiting.
CREATE TABLE waybill_inbox (
    seq              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    integration      text NOT NULL,
    topic            text NOT NULL,
    kafka_partition  integer NOT NULL,
    message_id       text NOT NULL,
    attempt          integer NOT NULL,
    queued_at        timestamptz NOT NULL DEFAULT now(),
    -- Not a job's. A record that is read from Kafka later does not pass it.
    single           boolean NOT NULL,
    -- -1 where the journal does not know of a record in this partition.
    kafka_offset     bigint NOT NULL,
    -- The timestamp of that record, if a part of the resend has to be read from it.
    record_timestamp timestamptz,
    record_size      integer NOT NULL,
    by_position      boolean NOT NULL,
    lacks_headers    boolean NOT NULL,
    record_key       bytea,
    headers          bytea NOT NULL,
    record_value     bytea
);
CREATE INDEX waybill_inbox_partition_idx ON waybill_inbox (integration, topic, kafka_partition, seq);
CREATE INDEX waybill_inbox_single_idx ON waybill_inbox (integration, topic, kafka_partition, seq) WHERE single;

-- A record that came under a known id with another payload, and is journalled
-- as a message of its own.
CREATE TABLE waybill_conflict (
    message_id   text PRIMARY KEY,
    integration  text NOT NULL,
    reused_id    text NOT NULL
);
CREATE INDEX waybill_conflict_reused_id_idx ON waybill_conflict (reused_id);

-- Whoever may use the queues may use the new tables.
-- +goose StatementBegin
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, grantee::regrole AS role FROM pg_class, aclexplode(relacl)
        WHERE oid = 'waybill_waiting'::regclass AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT %s ON waybill_inbox, waybill_conflict TO %s', granted.privilege_type, granted.role);
        IF granted.privilege_type = 'INSERT' THEN
            EXECUTE format('GRANT USAGE ON SEQUENCE waybill_inbox_seq_seq TO %s', granted.role);
        END IF;
    END LOOP;
END $$;
-- +goose StatementEnd

-- Causes are masked before they are grouped, so those with a URL are grouped again.
INSERT INTO waybill_changed (integration, message_ids)
SELECT integration, array_agg(message_id) FROM (
    SELECT f.integration, f.message_id, row_number() OVER () / 1000 AS part
    FROM waybill_group g JOIN waybill_failure f USING (group_id) WHERE g.cause LIKE '%://%') failures
GROUP BY integration, part;
