-- Heartbeats, bulk jobs, and the tally that makes counts and failure groups
-- quick. The tally's five tables are derived from the contract's, and are built
-- again if all five are emptied.

-- +goose Up

-- A replica's heartbeat. An integration's newest row stays when its replica has
-- gone, since it says how to resend.
CREATE TABLE waybill_replica (
    replica_id   uuid PRIMARY KEY,
    integration  text NOT NULL,
    host         text NOT NULL,
    version      text NOT NULL,
    profile      jsonb NOT NULL,
    status       jsonb NOT NULL,
    -- NULL while it owns no partition.
    lag          bigint,
    stopped      boolean NOT NULL,
    started_at   timestamptz NOT NULL DEFAULT now(),
    seen_at      timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);
CREATE INDEX waybill_replica_integration_idx ON waybill_replica (integration);

-- An integration's counts. Whoever changes its failures, groups or series locks
-- this row first.
CREATE TABLE waybill_tally (
    integration      text PRIMARY KEY,
    -- Log rows up to counted_through.
    messages         bigint NOT NULL DEFAULT 0,
    failed           bigint NOT NULL DEFAULT 0,
    waiting          bigint NOT NULL DEFAULT 0,
    skipped          bigint NOT NULL DEFAULT 0,
    -- How far the log and the resend audit have been followed.
    counted_through  timestamptz NOT NULL DEFAULT now() - interval '24 hours',
    resends_through  timestamptz NOT NULL DEFAULT now() - interval '24 hours',
    round_due_at     timestamptz NOT NULL DEFAULT now(),
    -- The last comparison with the whole log. NULL until one has ended, and after a prune.
    checked_at       timestamptz,
    check_due_at     timestamptz NOT NULL DEFAULT now(),
    -- Raised by a prune, so that a comparison that began before it does not count.
    prunes           bigint NOT NULL DEFAULT 0,
    -- The consumer group's lag, measured while no replica reports one.
    group_lag        bigint,
    group_lag_at     timestamptz
) WITH (fillfactor = 20);

-- Ids whose log rows the tally has to read again.
CREATE TABLE waybill_changed (
    change_id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    integration    text NOT NULL,
    message_ids    text[] NOT NULL,
    due_at         timestamptz NOT NULL DEFAULT now(),
    -- The tally is right up to this time without them.
    changed_at     timestamptz NOT NULL DEFAULT now(),
    -- Set where another adapter is expected to process a resend.
    watched_since  timestamptz
);
CREATE INDEX waybill_changed_due_idx ON waybill_changed (integration, due_at);

-- One row for each log row that is not COMPLETED.
CREATE TABLE waybill_failure (
    message_id   text PRIMARY KEY,
    integration  text NOT NULL,
    -- failed, skipped or waiting.
    state        text NOT NULL,
    attempt      integer NOT NULL,
    group_id     text NOT NULL,
    occurred_at  timestamptz NOT NULL,
    updated_at   timestamptz NOT NULL
);
CREATE INDEX waybill_failure_state_idx ON waybill_failure (integration, state, occurred_at, message_id COLLATE "C");
CREATE INDEX waybill_failure_group_idx ON waybill_failure (group_id, state, occurred_at, message_id COLLATE "C");

-- A cause that has messages in the state failed.
CREATE TABLE waybill_group (
    group_id     text PRIMARY KEY,
    integration  text NOT NULL,
    cause        text NOT NULL,
    messages     bigint NOT NULL
);
CREATE INDEX waybill_group_size_idx ON waybill_group (integration, messages, group_id);

-- Ten seconds of an integration's history, kept for a week.
CREATE TABLE waybill_series (
    integration  text NOT NULL,
    at           timestamptz NOT NULL,
    completed    bigint NOT NULL DEFAULT 0,
    failed       bigint NOT NULL DEFAULT 0,
    lag          bigint,
    PRIMARY KEY (integration, at)
);

-- A bulk resend or skip.
CREATE TABLE waybill_job (
    job_id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    integration   text NOT NULL,
    request       jsonb NOT NULL,
    -- preparing, running, waiting, done or cancelled.
    state         text NOT NULL DEFAULT 'preparing',
    trouble       text,
    identity      text NOT NULL,
    requested_by  text,
    reason        text,
    -- Its items, by state.
    pending       bigint NOT NULL DEFAULT 0,
    published     bigint NOT NULL DEFAULT 0,
    completed     bigint NOT NULL DEFAULT 0,
    failed_again  bigint NOT NULL DEFAULT 0,
    skipped       bigint NOT NULL DEFAULT 0,
    left_alone    bigint NOT NULL DEFAULT 0,
    -- The one process that may work on it, and until when.
    runner        uuid,
    leased_until  timestamptz NOT NULL DEFAULT now(),
    -- True until there is nothing left to do or to watch.
    active        boolean NOT NULL DEFAULT true,
    created_at    timestamptz NOT NULL DEFAULT now(),
    ended_at      timestamptz
) WITH (fillfactor = 50);
CREATE INDEX waybill_job_integration_idx ON waybill_job (integration, job_id);
CREATE INDEX waybill_job_active_idx ON waybill_job (integration) WHERE active;

-- A job's messages, numbered in the order in which they arrived.
CREATE TABLE waybill_job_item (
    job_id        bigint NOT NULL,
    seq           bigint NOT NULL,
    message_id    text NOT NULL,
    -- The message's last attempt and state when it was selected.
    attempt       integer NOT NULL,
    was           text NOT NULL,
    payload_size  bigint NOT NULL,
    -- pending, published, completed, failed-again, skipped or left.
    state         text NOT NULL,
    note          text,
    PRIMARY KEY (job_id, state, seq)
);

-- What a job does to each message is listed apart from the rest of the audit.
ALTER TABLE waybill_action ADD COLUMN job_id bigint;
CREATE INDEX waybill_action_job_idx ON waybill_action (job_id, action_id) WHERE job_id IS NOT NULL;
CREATE INDEX waybill_action_listed_idx ON waybill_action (action_id) WHERE job_id IS NULL OR message_id IS NULL;
CREATE INDEX waybill_action_integration_listed_idx ON waybill_action (integration, action_id)
    WHERE job_id IS NULL OR message_id IS NULL;
