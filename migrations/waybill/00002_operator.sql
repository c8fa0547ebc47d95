-- The tables behind operators' changes.

-- +goose Up

-- One row per change, written in the transaction that makes it.
CREATE TABLE waybill_action (
    action_id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    integration     text NOT NULL,
    action          text NOT NULL,
    -- NULL for a change to the whole integration.
    message_id      text,
    attempt         integer,
    replay_id       uuid,
    -- Who was authenticated, and who they said they act for.
    identity        text NOT NULL,
    requested_by    text,
    reason          text,
    -- The SHA-256 of a corrected payload, in hex.
    payload_sha256  text,
    acted_at        timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX waybill_action_message_id_idx ON waybill_action (message_id) WHERE message_id IS NOT NULL;

-- A corrected payload between its audit row and its publish, so that a crash in
-- between loses nothing. Written only where the payload policy allows it.
CREATE TABLE waybill_correction (
    replay_id   uuid PRIMARY KEY,
    message_id  text NOT NULL,
    payload     bytea NOT NULL
);
