-- Run once in each database that the suite creates, after the migrations.

-- The adapter's role gets the least that the contract promises (DB-2), so an
-- adapter that issues DDL or deletes journal rows (DB-1) cannot pass.
GRANT SELECT ON bip_contract TO ADAPTER_ROLE;
GRANT SELECT, INSERT, UPDATE
    ON bip_message_log, bip_message_attempt, bip_step_outcome, bip_message_replay_audit TO ADAPTER_ROLE;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO ADAPTER_ROLE;
DO $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename LIKE 'waybill\_%' LOOP
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %I TO ADAPTER_ROLE', name);
    END LOOP;
END $$;

CREATE SCHEMA certify;

-- Every row that the adapter wrote and committed, in order.
CREATE TABLE certify.write (
    seq               bigint GENERATED ALWAYS AS IDENTITY,
    transaction       text NOT NULL DEFAULT pg_current_xact_id()::text,
    lock_timeout      text NOT NULL DEFAULT current_setting('lock_timeout'),
    statement_timeout text NOT NULL DEFAULT current_setting('statement_timeout'),
    relation          text NOT NULL,
    message_id        text,
    status            text NOT NULL
);

CREATE TABLE certify.fault (
    counter   text PRIMARY KEY,
    relation  text NOT NULL,
    pattern   jsonb NOT NULL,
    code      text NOT NULL,
    at_commit boolean NOT NULL
);

CREATE FUNCTION certify.note() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    INSERT INTO certify.write (relation, message_id, status) VALUES (TG_TABLE_NAME, NEW.message_id, NEW.status);
    RETURN NULL;
END $$;

CREATE FUNCTION certify.strike() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    fault certify.fault;
BEGIN
    FOR fault IN
        SELECT * FROM certify.fault
        WHERE TG_TABLE_NAME LIKE relation AND at_commit = (TG_WHEN = 'AFTER') AND to_jsonb(NEW) @> pattern
    LOOP
        PERFORM nextval(fault.counter::regclass);
        IF fault.code LIKE '01%' THEN
            -- The words of a server whose synchronous standby is away.
            RAISE WARNING 'canceling wait for synchronous replication due to user request'
                USING ERRCODE = fault.code, DETAIL = 'Raised by the certification suite.';
        ELSE
            RAISE EXCEPTION 'refused by the certification suite' USING ERRCODE = fault.code;
        END IF;
    END LOOP;
    RETURN NEW;
END $$;

DO $$
DECLARE
    name text;
    action constant text := $sql$FOR EACH ROW WHEN (session_user = 'ADAPTER_ROLE') EXECUTE FUNCTION$sql$;
BEGIN
    FOREACH name IN ARRAY ARRAY['bip_message_log', 'bip_message_attempt', 'bip_step_outcome', 'bip_message_replay_audit'] LOOP
        EXECUTE format('CREATE TRIGGER note AFTER INSERT OR UPDATE ON %I %s certify.note()', name, action);
        EXECUTE format('CREATE TRIGGER strike BEFORE INSERT OR UPDATE ON %I %s certify.strike()', name, action);
    END LOOP;
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
        EXECUTE format('CREATE CONSTRAINT TRIGGER strike_at_commit AFTER INSERT OR UPDATE ON %I INITIALLY DEFERRED %s certify.strike()',
            name, action);
    END LOOP;
END $$;
