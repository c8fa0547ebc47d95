-- What an integration's replicas share: the rate limit, and whether their group has ever run.
-- Older replicas can keep running.

-- +goose Up

ALTER TABLE waybill_integration
    -- The time of the latest handler call that a replica has reserved.
    ADD COLUMN last_call_at timestamptz,
    -- The groups that it has started under. WAYBILL_START_FROM applies to none of them again.
    ADD COLUMN consumer_groups text[] NOT NULL DEFAULT '{}';
