package migrations_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

// Postgres refuses an UPDATE or DELETE on a published table without a replica identity,
// even one that matches no row.
func TestEveryTableCanBePublished(t *testing.T) {
	s := newStore(t)
	s.exec(`CREATE PUBLICATION debezium FOR ALL TABLES`)
	s.up(migrations.Options{})
	s.up(migrations.Options{})

	// The contract gives bip_contract no key. Rows are only ever added to it, which needs none.
	tables := s.list(`SELECT tablename::text FROM pg_publication_tables WHERE tablename <> 'bip_contract'`)
	require.Subset(t, tables, append(s.list(ownTables), "bip_message_log"))
	for _, table := range tables {
		_, err := s.Pool.Exec(t.Context(), `DELETE FROM `+table+` WHERE false`)
		assert.NoError(t, err, "%s needs a primary key, or REPLICA IDENTITY FULL", table)
	}
}

// The test holds up an index build, and then a migration's transaction, for longer than every timeout.
func TestTheDatabasesTimeoutsDoNotEndAMigration(t *testing.T) {
	for way, url := range map[string]func(store) string{
		"directly":          func(s store) string { return s.URL },
		"through PgBouncer": func(s store) string { return s.ViaPgBouncer(s.t) },
	} {
		t.Run(way, func(t *testing.T) {
			s := newStore(t)
			s.up(migrations.Options{})
			s.exec(`DROP INDEX bip_step_outcome_status_idx`)
			// These sessions begin before the timeouts are set, and so do not have them.
			writer := s.connect(s.URL)
			watcher := s.connect(s.URL)
			s.exec(`DO $$ DECLARE timeout text; BEGIN
				FOR timeout IN SELECT name FROM pg_settings WHERE name ~ '^(statement|lock|transaction|idle.*session)_timeout$' LOOP
					EXECUTE format('ALTER DATABASE %I SET %s = 700', current_database(), timeout);
				END LOOP; END $$`)
			config, err := pgx.ParseConfig(url(s))
			require.NoError(t, err)

			for _, obstacle := range []struct{ write, waiter string }{
				{addStep, "an index build"},
				{`LOCK bip_contract`, "a transaction"},
			} {
				_, err = writer.Exec(t.Context(), `BEGIN; `+obstacle.write)
				require.NoError(t, err)
				ended := make(chan error, 1)
				go func() { ended <- migrations.Up(t.Context(), config, migrations.Options{}) }()
				testenv.Eventually(t, "a long wait in "+obstacle.waiter, func() (waited bool) {
					require.NoError(t, watcher.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity
						WHERE datname = current_database() AND wait_event_type = 'Lock' AND query_start < now() - interval '1 second')`).Scan(&waited))
					return waited || len(ended) > 0
				})
				_, err = writer.Exec(t.Context(), `COMMIT`)
				require.NoError(t, err)
				require.NoError(t, <-ended, obstacle.waiter)
			}
			var indexes int
			require.NoError(t, watcher.QueryRow(t.Context(), `SELECT count(*) FROM (`+validIndexes+`) valid`).Scan(&indexes))
			assert.Equal(t, 10, indexes)
		})
	}
}

func TestAFailedIndexBuildLeavesAPoolersSessionsAsTheyWere(t *testing.T) {
	s := newStore(t)
	s.up(contractOnly)
	s.exec(`DROP INDEX bip_step_outcome_status_idx; CREATE TABLE bip_step_outcome_status_idx ();
		ALTER DATABASE ` + s.Name + ` SET statement_timeout = '1min'`)
	url := s.ViaPgBouncer(t)
	config, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	require.ErrorContains(t, migrations.Up(t.Context(), config, contractOnly), "already exists")

	for range 2 { // an open transaction keeps its session, so this sees both
		var timeout string
		conn := s.connect(url)
		_, err := conn.Exec(t.Context(), `BEGIN`)
		require.NoError(t, err)
		require.NoError(t, conn.QueryRow(t.Context(), `SHOW statement_timeout`, pgx.QueryExecModeExec).Scan(&timeout))
		assert.Equal(t, "1min", timeout)
	}
}

func TestTheDatabasesTextSettingsDoNotMatter(t *testing.T) {
	s := newStore(t)
	s.exec(`ALTER DATABASE ` + s.Name + ` SET client_encoding = 'LATIN1';
		ALTER DATABASE ` + s.Name + ` SET standard_conforming_strings = off`)
	s.up(migrations.Options{})
}

func TestADatabaseInAnotherEncodingIsRefused(t *testing.T) {
	t.Parallel()
	db := testenv.Encoded(t, "LATIN1")
	err := migrations.Up(t.Context(), db.Pool.Config().ConnConfig, migrations.Options{})
	require.ErrorContains(t, err, "encoding is LATIN1")
}

func (s store) connect(url string) *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), url)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
