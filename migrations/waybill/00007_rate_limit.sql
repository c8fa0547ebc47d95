-- One rate limit for all of an integration's replicas. Older replicas can keep running.

-- +goose Up

-- The time of the latest handler call that a replica has reserved.
ALTER TABLE waybill_integration ADD COLUMN last_call_at timestamptz;
