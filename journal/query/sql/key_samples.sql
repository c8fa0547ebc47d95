-- Gives up to three keys of each schema that the integrations' keys were written with. It steps
-- through waybill_message_key_schema_idx from one schema to the next, so its cost does not grow with
-- the journal. The expressions in "framed" must stay those of that index.
--
-- $1  integrations
-- $2  the most schemas to give for one integration

WITH RECURSIVE framed AS NOT MATERIALIZED (
    SELECT integration, topic, record_key, headers,
        CASE WHEN position('__key_schema_id'::bytea IN headers) > 0
            THEN substr(headers, position('__key_schema_id'::bytea IN headers) + 15,
                1 + get_byte(headers || '\x00'::bytea, position('__key_schema_id'::bytea IN headers) + 14) / 2)
            ELSE substr(record_key, 1, 5)
        END AS schema
    FROM waybill_message
    WHERE substr(record_key, 1, 1) = '\x00'::bytea OR position('__key_schema_id'::bytea IN headers) > 0
), schemas (integration, schema, n) AS (
    SELECT name, ''::bytea, 0 FROM unnest($1::text[]) name
    UNION ALL
    SELECT s.integration, next.schema, n + 1
    FROM schemas s, LATERAL (
        SELECT schema FROM framed f WHERE f.integration = s.integration AND f.schema > s.schema ORDER BY schema LIMIT 1
    ) next
    WHERE n < $2
)
SELECT s.n, s.schema, sample.topic, substr(sample.record_key, 1, 4096), sample.headers
FROM schemas s, LATERAL (
    SELECT * FROM framed f WHERE f.integration = s.integration AND f.schema >= s.schema ORDER BY schema LIMIT 3
) sample
WHERE n > 0 AND sample.schema = s.schema
