-- Tags, and the bodies of error answers. Both tables are new, so this takes no lock that a
-- writer could wait for. Older replicas can keep running.

-- +goose Up

-- A name and a value that a handler gave a message, for operators to find it by.
CREATE TABLE waybill_tag (
    message_id   text NOT NULL,
    name         text NOT NULL,
    -- The first 16 bytes of the value's SHA-256.
    digest       uuid NOT NULL,
    integration  text NOT NULL,
    -- NULL where the integration stores no payloads, or encrypts them.
    value        text,
    PRIMARY KEY (message_id, name, digest)
);
CREATE INDEX waybill_tag_digest_idx ON waybill_tag (digest, name);

-- The start of the answer on which a step last failed in an attempt.
CREATE TABLE waybill_error_body (
    message_id    text NOT NULL,
    attempt       integer NOT NULL,
    step_id       text NOT NULL,
    integration   text NOT NULL,
    -- That of the step's entry in steps_json.
    occurred_at   timestamptz NOT NULL,
    expires_at    timestamptz NOT NULL,
    status_code   integer NOT NULL,
    -- UTF-8 text with credentials masked, and encrypted where the integration has keys.
    body          bytea NOT NULL,
    -- The answer went on.
    cut           boolean NOT NULL,
    PRIMARY KEY (message_id, attempt, step_id)
);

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
        EXECUTE format('GRANT %s ON waybill_tag, waybill_error_body TO %s', granted.privilege_type, granted.role);
    END LOOP;
END $$;
-- +goose StatementEnd
