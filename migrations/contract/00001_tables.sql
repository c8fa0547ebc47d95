-- The contract's tables. Their indexes (TBL-7) are in ../indexes.go.
--
-- Anyone may have provisioned these, so this file runs every time and changes only what is
-- missing. It asks to_regclass because CREATE TABLE IF NOT EXISTS looks in the first schema
-- alone, and would hide a full table further along the search path behind an empty one.

-- +goose Up
-- +goose StatementBegin
DO $$
BEGIN
    -- TBL-1, TBL-2: the current state of each message.
    IF to_regclass('bip_message_log') IS NULL THEN
        CREATE TABLE bip_message_log (
            message_id             text NOT NULL,
            correlation_id         text,
            content_type           text,
            source_system          text,
            target_system          text,
            payload_storage        text NOT NULL DEFAULT 'metadata_only'
                                   CHECK (payload_storage IN ('metadata_only', 'postgres_inline')),
            payload_size_bytes     bigint,
            payload_bytes          bytea,
            payload_expires_at     timestamptz,
            payload_deleted_at     timestamptz,
            replayable             boolean NOT NULL DEFAULT false,
            replay_disabled_reason text,
            integration            text NOT NULL,
            schema_version         integer NOT NULL,
            status                 text NOT NULL CHECK (status IN ('RECEIVED', 'COMPLETED', 'FAILED', 'DLQ')),
            auto_redelivered       boolean NOT NULL DEFAULT false,
            auto_redelivery_count  integer,
            auto_redelivery_max    integer,
            occurred_at            timestamptz NOT NULL,
            error                  text,
            last_attempt           integer NOT NULL,
            updated_at             timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP,
            PRIMARY KEY (message_id)
        );
    END IF;

    -- TBL-1, TBL-3: the history.
    IF to_regclass('bip_message_attempt') IS NULL THEN
        CREATE TABLE bip_message_attempt (
            message_id             text NOT NULL,
            correlation_id         text,
            content_type           text,
            source_system          text,
            target_system          text,
            payload_storage        text NOT NULL DEFAULT 'metadata_only'
                                   CHECK (payload_storage IN ('metadata_only', 'postgres_inline')),
            payload_size_bytes     bigint,
            payload_bytes          bytea,
            payload_expires_at     timestamptz,
            payload_deleted_at     timestamptz,
            replayable             boolean NOT NULL DEFAULT false,
            replay_disabled_reason text,
            integration            text NOT NULL,
            schema_version         integer NOT NULL,
            status                 text NOT NULL CHECK (status IN ('RECEIVED', 'COMPLETED', 'FAILED', 'DLQ')),
            auto_redelivered       boolean NOT NULL DEFAULT false,
            auto_redelivery_count  integer,
            auto_redelivery_max    integer,
            occurred_at            timestamptz NOT NULL,
            error                  text,
            attempt                integer NOT NULL,
            route_id               text NOT NULL,
            steps_json             jsonb NOT NULL DEFAULT '[]',
            PRIMARY KEY (message_id, attempt)
        );
    END IF;

    -- TBL-4: one row per resend.
    IF to_regclass('bip_message_replay_audit') IS NULL THEN
        CREATE TABLE bip_message_replay_audit (
            replay_id      uuid PRIMARY KEY,
            message_id     text NOT NULL,
            integration    text NOT NULL,
            replay_attempt integer NOT NULL,
            requested_by   text,
            reason         text,
            redo_steps     jsonb NOT NULL DEFAULT '[]',
            target_topic   text NOT NULL,
            status         text NOT NULL CHECK (status IN ('REQUESTED', 'PUBLISHED', 'FAILED')),
            requested_at   timestamptz NOT NULL,
            published_at   timestamptz,
            error          text
        );
    END IF;

    -- TBL-5: the step ledger.
    IF to_regclass('bip_step_outcome') IS NULL THEN
        CREATE TABLE bip_step_outcome (
            idempotency_key text PRIMARY KEY,
            message_id      text,
            step_id         text NOT NULL,
            status          text NOT NULL CHECK (status IN ('DELIVERED', 'FAILED', 'SKIPPED')),
            endpoint_uri    text,
            target_ref      text,
            error           text,
            occurred_at     timestamptz NOT NULL,
            updated_at      timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP
        );
    END IF;

    -- TBL-6: the contract versions that this store follows.
    IF to_regclass('bip_contract') IS NULL THEN
        CREATE TABLE bip_contract (
            contract_major   integer NOT NULL,
            contract_version text NOT NULL,
            applied_at       timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP
        );
    END IF;

    IF NOT EXISTS (SELECT FROM bip_contract WHERE contract_major = 1) THEN
        INSERT INTO bip_contract (contract_major, contract_version) VALUES (1, '1.0.0-rc2');
    END IF;
END
$$;
-- +goose StatementEnd
