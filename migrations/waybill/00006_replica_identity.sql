-- Postgres refuses to delete from a published table that has no replica identity, and
-- CREATE PUBLICATION ... FOR ALL TABLES publishes every one. The other tables have their
-- primary key for that. waybill_progress has none, which would cost each write an index entry.

-- +goose Up

-- Never a long wait: a lock request that waits blocks every running replica behind it.
-- +goose StatementBegin
DO $$
BEGIN
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '250ms';
            ALTER TABLE waybill_progress REPLICA IDENTITY FULL;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(random() / 2);
        END;
    END LOOP;
END $$;
-- +goose StatementEnd
