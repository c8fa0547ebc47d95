package e2e_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func TestTheDatabasesSettingsAndWarningsDoNotMatter(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*world){"directly": func(*world) {}, "through PgBouncer": (*world).viaPgBouncer} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			for _, setting := range []string{
				`DateStyle = 'SQL, DMY'`, `TimeZone = 'Asia/Kathmandu'`, `IntervalStyle = iso_8601`, `bytea_output = escape`,
				`client_encoding = LATIN1`, `standard_conforming_strings = off`, `default_transaction_isolation = serializable`,
				`row_security = off`, `array_nulls = off`, `extra_float_digits = -15`, `quote_all_identifiers = on`,
			} {
				w.exec(`ALTER ROLE ` + w.roleName() + ` SET ` + setting)
			}
			w.exec(`
				ALTER TABLE bip_message_log ENABLE ROW LEVEL SECURITY;
				CREATE POLICY everyone ON bip_message_log USING (true);
				CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					ASSERT current_setting('transaction_isolation') = 'read committed';
					RAISE WARNING 'this table is audited';
					RETURN NULL;
				END $$;
				DO $$ DECLARE name text; BEGIN
					FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
						EXECUTE format('CREATE TRIGGER audit AFTER INSERT OR UPDATE ON %I EXECUTE FUNCTION audit()', name);
					END LOOP;
				END $$`)
			connect(w)
			w.requireUsualRows()

			const id = "bestellung-größe-注文"
			r := w.start(func(context.Context, *adapter.Message) error { return adapter.RetryAfter(time.Hour, errDown) })
			w.produce(record("schlüssel", id))
			w.waitStatus(id, 1, contract.StatusReceived)
			w.eventually("the waiting message to be counted", func() bool { return r.metric(`waybill_waiting_messages{state="retrying"}`) == 1 })
			r.stop()
			require.NotContains(t, r.log(), "SQLSTATE")
		})
	}
}
