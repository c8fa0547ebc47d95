-- What the console's replicas share.

-- +goose Up

-- Sessions that were ended before their cookie expires. A later sign-out removes the old rows.
CREATE TABLE waybill_sign_out (
    session_id  text PRIMARY KEY,
    keep_until  timestamptz NOT NULL
);
CREATE INDEX waybill_sign_out_keep_until_idx ON waybill_sign_out (keep_until);
