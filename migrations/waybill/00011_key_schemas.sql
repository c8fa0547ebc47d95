-- Lets a search list the schemas that an integration's keys were written with. Only keys in a
-- schema registry's format are indexed. The table may be full and in use, so the index is built
-- concurrently; the DROP removes one whose build was interrupted.
--
-- A schema is named by the value of the header __key_schema_id, with the length before it, or else
-- by the key's first five bytes. journal/query/sql/key_samples.sql repeats both expressions.

-- +goose NO TRANSACTION
-- +goose Up

DROP INDEX CONCURRENTLY IF EXISTS waybill_message_key_schema_idx;
CREATE INDEX CONCURRENTLY waybill_message_key_schema_idx ON waybill_message (integration, (
    CASE WHEN position('__key_schema_id'::bytea IN headers) > 0
        THEN substr(headers, position('__key_schema_id'::bytea IN headers) + 15,
            1 + get_byte(headers || '\x00'::bytea, position('__key_schema_id'::bytea IN headers) + 14) / 2)
        ELSE substr(record_key, 1, 5)
    END
)) WHERE substr(record_key, 1, 1) = '\x00'::bytea OR position('__key_schema_id'::bytea IN headers) > 0;
