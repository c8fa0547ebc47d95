-- Waybill's transactional steps each commit a row here, together with their writes.
-- The integration's login needs SELECT, INSERT, UPDATE and DELETE. It removes old rows itself.
CREATE TABLE IF NOT EXISTS waybill_marker (
    message_id   text COLLATE "C" NOT NULL,
    step_id      text COLLATE "C" NOT NULL,
    integration  text COLLATE "C" NOT NULL,
    attempt      integer NOT NULL,
    fingerprint  integer NOT NULL,
    repeats      integer NOT NULL DEFAULT 0,
    committed_at timestamptz NOT NULL DEFAULT now(),
    result       bytea,
    PRIMARY KEY (message_id, step_id, integration)
);
CREATE INDEX IF NOT EXISTS waybill_marker_age ON waybill_marker (integration, committed_at);
