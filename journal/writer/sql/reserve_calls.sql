-- Reserves the next times for handler calls under the rate limit. Returns how long it is until the first of
-- them.
--
-- $1  integration
-- $2  the time between two calls
-- $3  the time from the first of these calls to the last
-- $4  how far in the past the first may be
-- $5  how far ahead an earlier reservation can reach and still count

INSERT INTO waybill_integration AS t (integration, last_call_at)
VALUES ($1, clock_timestamp() + $3::interval)
ON CONFLICT (integration) DO UPDATE
SET last_call_at = $3::interval + CASE
    WHEN t.last_call_at + $2::interval > clock_timestamp() - $4::interval
        AND t.last_call_at < clock_timestamp() + $5::interval THEN t.last_call_at + $2::interval
    ELSE clock_timestamp()
END
RETURNING last_call_at - $3::interval - clock_timestamp()
