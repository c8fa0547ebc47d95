-- The tables that the runtime keeps beside the contract's. There are no foreign
-- keys: rows that belong together are written in one transaction.

-- +goose Up

-- One row per journalled id: the integration's claim on it, and what a resend
-- needs that the contract's tables lack.
CREATE TABLE waybill_message (
    message_id       text PRIMARY KEY,
    integration      text NOT NULL,
    -- The producer's id, where message_id is scoped to the integration.
    original_id      text,
    event_type       text,
    topic            text NOT NULL,
    kafka_partition  integer NOT NULL,
    kafka_offset     bigint NOT NULL,
    record_key       bytea,
    -- The first 8 bytes of the key's SHA-256. Keys can be too long to index.
    key_hash         bigint,
    -- The producer's headers, less credentials. NULL with capture off.
    headers          bytea,
    value_is_null    boolean NOT NULL,
    received_at      timestamptz NOT NULL DEFAULT now(),
    -- Set by erasure. A redelivery then stores nothing about the message again.
    erased_at        timestamptz
);
CREATE INDEX waybill_message_key_hash_idx ON waybill_message (key_hash, received_at) WHERE key_hash IS NOT NULL;
CREATE INDEX waybill_message_original_id_idx ON waybill_message (original_id) WHERE original_id IS NOT NULL;
CREATE INDEX waybill_message_erased_idx ON waybill_message (message_id) WHERE erased_at IS NOT NULL;

-- The value that a delivered step returned.
CREATE TABLE waybill_step_result (
    idempotency_key  text PRIMARY KEY,
    message_id       text NOT NULL,
    result           bytea NOT NULL
);
CREATE INDEX waybill_step_result_message_id_idx ON waybill_step_result (message_id);

-- What the contract's four statuses cannot say about an attempt: unsupported,
-- discarded, duplicate, superseded, gone or skipped.
CREATE TABLE waybill_mark (
    message_id   text NOT NULL,
    attempt      integer NOT NULL,
    mark         text NOT NULL,
    integration  text NOT NULL,
    reason       text,
    times        integer NOT NULL DEFAULT 1,
    marked_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (message_id, attempt, mark)
);

-- An integration's durable switches.
CREATE TABLE waybill_integration (
    integration  text PRIMARY KEY,
    paused_at    timestamptz
);

-- Ownership of one input partition. Every outcome write updates its row, so the
-- pages are left mostly empty for in-place updates.
CREATE TABLE waybill_partition (
    partition_id     integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    integration      text NOT NULL,
    topic            text NOT NULL,
    kafka_partition  integer NOT NULL,
    topic_id         uuid NOT NULL,
    -- The WAYBILL_ORDERING that its waiting messages were queued under.
    ordering         text NOT NULL,
    -- Raised by each new owner; a write under an older epoch is refused.
    epoch            bigint NOT NULL DEFAULT 1,
    -- The last write of this epoch, so that a repeated write is recognised.
    write_serial     bigint NOT NULL DEFAULT 0,
    -- Added to offsets, so that records read after an offset reset or from a
    -- recreated topic queue behind those that wait already.
    seq_base         bigint NOT NULL DEFAULT 0,
    -- False while it is owned, and after its owner died.
    released         boolean NOT NULL DEFAULT false,
    -- Owners in a row that died before they had got going.
    crashes          integer NOT NULL DEFAULT 0,
    UNIQUE (integration, topic, kafka_partition)
) WITH (fillfactor = 20);

-- Offsets that are journalled but may not be committed to Kafka yet.
CREATE TABLE waybill_progress (
    partition_id  integer NOT NULL,
    offsets       int8multirange NOT NULL
);
CREATE INDEX waybill_progress_partition_idx ON waybill_progress (partition_id);

-- A record that is running alone after repeated crashes. The row outlives the
-- run only if the process dies in it.
CREATE TABLE waybill_suspect (
    partition_id  integer NOT NULL,
    kafka_offset  bigint NOT NULL,
    runs          integer NOT NULL DEFAULT 1,
    PRIMARY KEY (partition_id, kafka_offset)
);

-- A held key. Whoever changes its queue locks this row first; only the
-- partition's owner deletes it.
CREATE TABLE waybill_hold (
    partition_id     integer NOT NULL,
    lane             uuid NOT NULL,
    -- When the owner should next look at the queue. NULL waits for an operator.
    due_at           timestamptz,
    -- Waiting messages up to this seq are with the owner, and cannot be changed.
    running_through  bigint,
    held_at          timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (partition_id, lane)
);
CREATE INDEX waybill_hold_due_idx ON waybill_hold (partition_id, due_at) WHERE due_at IS NOT NULL;

-- The queue of a held key, in seq order.
CREATE TABLE waybill_waiting (
    partition_id      integer NOT NULL,
    lane              uuid NOT NULL,
    seq               bigint NOT NULL,
    message_id        text NOT NULL,
    attempt           integer NOT NULL,
    -- queued, retrying, failed (dead-lettered, and holding its key) or handoff.
    state             text NOT NULL,
    -- retrying: the next try. handoff: the deadline, if there is one.
    due_at            timestamptz,
    -- The last failure, or the reason for the handoff.
    reason            text,
    job_id            text,
    -- Set on a queued message whose handoff failed: the owner dead-letters it
    -- with this text, and does not run the handler.
    verdict           text,
    tries             integer NOT NULL,
    steps_json        jsonb NOT NULL,
    topic_id          uuid NOT NULL,
    kafka_offset      bigint NOT NULL,
    record_timestamp  timestamptz NOT NULL,
    record_size       integer NOT NULL,
    -- True where policy forbids storing the record: it is read from Kafka again,
    -- and the next three columns are NULL.
    by_position       boolean NOT NULL,
    record_key        bytea,
    headers           bytea,
    record_value      bytea,
    parked_at         timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (partition_id, lane, seq)
);
CREATE INDEX waybill_waiting_message_id_idx ON waybill_waiting (message_id);
