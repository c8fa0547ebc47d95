package migrations_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/migrations"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var contractOnly = migrations.Options{ContractOnly: true}

const (
	validIndexes = `SELECT indexrelid::regclass::text FROM pg_index
		WHERE indisvalid AND NOT indisprimary AND indrelid::regclass::text ~ 'bip_'`
	ownTables = `SELECT tablename::text FROM pg_tables WHERE tablename ~ '^waybill_'`
	addStep   = `INSERT INTO bip_step_outcome (idempotency_key, step_id, status, occurred_at)
		VALUES (gen_random_uuid(), 'erp', 'DELIVERED', now())`
)

type store struct {
	*testenv.DB
	t      *testing.T
	config *pgx.ConnConfig
}

func newStore(t *testing.T) store {
	t.Helper()
	t.Parallel()
	db := testenv.Database(t)
	return store{db, t, db.Pool.Config().ConnConfig}
}

func (s store) up(opts migrations.Options) {
	s.t.Helper()
	require.NoError(s.t, migrations.Up(s.t.Context(), s.config, opts))
}

func (s store) exec(sql string) {
	s.t.Helper()
	_, err := s.Pool.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
}

func (s store) list(sql string, args ...any) []string {
	s.t.Helper()
	rows, _ := s.Pool.Query(s.t.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(s.t, err)
	return values
}

func (s store) startMany() *errgroup.Group {
	var runs errgroup.Group
	for range 5 {
		runs.Go(func() error { return migrations.Up(s.t.Context(), s.config, migrations.Options{}) })
	}
	return &runs
}

// Each column is name:type, with "!" for NOT NULL and "=" for a default.
func TestContractColumns(t *testing.T) {
	s := newStore(t)
	s.up(contractOnly)
	const shared = `message_id:text! correlation_id:text content_type:text source_system:text target_system:text
		payload_storage:text!='metadata_only' payload_size_bytes:int8 payload_bytes:bytea payload_expires_at:timestamptz
		payload_deleted_at:timestamptz replayable:bool!=false replay_disabled_reason:text integration:text!
		schema_version:int4! status:text! auto_redelivered:bool!=false auto_redelivery_count:int4
		auto_redelivery_max:int4 occurred_at:timestamptz! error:text `
	for table, want := range map[string]string{
		"bip_message_log":     shared + `last_attempt:int4! updated_at:timestamptz!=CURRENT_TIMESTAMP`,
		"bip_message_attempt": shared + `attempt:int4! route_id:text! steps_json:jsonb!='[]'`,
		"bip_message_replay_audit": `replay_id:uuid! message_id:text! integration:text! replay_attempt:int4!
			requested_by:text reason:text redo_steps:jsonb!='[]' target_topic:text! status:text!
			requested_at:timestamptz! published_at:timestamptz error:text`,
		"bip_step_outcome": `idempotency_key:text! message_id:text step_id:text! status:text! endpoint_uri:text
			target_ref:text error:text occurred_at:timestamptz! updated_at:timestamptz!=CURRENT_TIMESTAMP`,
		"bip_contract": `contract_major:int4! contract_version:text! applied_at:timestamptz!=CURRENT_TIMESTAMP`,
	} {
		assert.ElementsMatch(t, strings.Fields(want), s.list(`
			SELECT concat(column_name, ':', udt_name, CASE is_nullable WHEN 'NO' THEN '!' END, '=' || split_part(column_default, '::', 1))
			FROM information_schema.columns WHERE table_name = $1`, table), table)
	}
}

func TestContractOnlyThenAllThenNewer(t *testing.T) {
	s := newStore(t)
	s.up(contractOnly)
	assert.Empty(t, s.list(ownTables))
	assert.Len(t, s.list(validIndexes), 10)

	s.up(migrations.Options{})
	assert.Contains(t, s.list(ownTables), migrations.VersionTable)

	s.exec(`INSERT INTO waybill_schema_version (version_id, is_applied) VALUES (99999, true);
		ALTER TABLE bip_message_log ADD payload_ref text`)
	s.up(migrations.Options{})
	assert.Equal(t, []string{"1 1.0.0-rc2"}, s.list(`SELECT contract_major || ' ' || contract_version FROM bip_contract`))
}

func TestManyAtOnce(t *testing.T) {
	s := newStore(t)
	require.NoError(t, s.startMany().Wait())
	assert.Len(t, s.list(validIndexes), 10)
	assert.Len(t, s.list(`SELECT contract_version FROM bip_contract`), 1)
}

func TestAdoptsTablesInUse(t *testing.T) {
	s := newStore(t)
	s.up(contractOnly)
	s.exec(addStep + ";" + addStep + `; DROP INDEX bip_step_outcome_status_idx, bip_step_outcome_message_id_idx`)
	_, err := s.Pool.Exec(t.Context(), `CREATE UNIQUE INDEX CONCURRENTLY bip_step_outcome_status_idx ON bip_step_outcome (status)`)
	require.ErrorContains(t, err, "23505", "the failed build leaves an invalid index")
	s.exec(`ALTER DATABASE ` + s.Name + ` SET default_transaction_isolation = 'repeatable read'`)

	// An open write holds the index build up. A build that locked the table would now block others.
	writer, err := s.Pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = writer.Rollback(context.Background()) }()
	_, err = writer.Exec(t.Context(), addStep)
	require.NoError(t, err)
	runs := s.startMany()
	testenv.Eventually(t, "the index build to wait", func() bool {
		return len(s.list(`SELECT query FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND query ^@ 'CREATE INDEX'`)) == 1
	})
	s.exec(`SET LOCAL lock_timeout = '10s';` + addStep)
	require.NoError(t, writer.Commit(t.Context()))

	require.NoError(t, runs.Wait())
	assert.Len(t, s.list(validIndexes), 10)
	assert.Len(t, s.list(`SELECT step_id FROM bip_step_outcome`), 4)
}

func TestSearchPath(t *testing.T) {
	s := newStore(t)
	s.up(contractOnly)
	s.config.RuntimeParams["search_path"] = "front"
	require.ErrorContains(t, migrations.Up(t.Context(), s.config, contractOnly), "no schema of the search path (front)")

	s.exec(`CREATE SCHEMA front`)
	s.config.RuntimeParams["search_path"] = "front, public"
	s.up(contractOnly)
	assert.Empty(t, s.list(`SELECT tablename::text FROM pg_tables WHERE schemaname = 'front'`), "full tables must not be hidden")
}

func TestGrant(t *testing.T) {
	s := newStore(t)
	role := testenv.Name(`Odd "role"; --`)
	quoted := pgx.Identifier{role}.Sanitize()
	s.exec(`CREATE ROLE ` + quoted + `; REVOKE ALL ON SCHEMA public FROM PUBLIC`)
	defer s.exec(`DROP OWNED BY ` + quoted + `; DROP ROLE ` + quoted)
	require.ErrorContains(t, migrations.Grant(t.Context(), s.config, role), "waybill migrate")
	require.ErrorContains(t, migrations.Grant(t.Context(), s.config, "public"), "does not exist")

	s.up(migrations.Options{})
	s.exec(`CREATE TABLE waybill_later (id serial); CREATE TABLE bip_other (); CREATE TABLE orders (id serial)`)
	require.NoError(t, migrations.Grant(t.Context(), s.config, role))
	require.NoError(t, migrations.Grant(t.Context(), s.config, role))

	for object, want := range map[string]string{
		"bip_message_log": "INSERT SELECT UPDATE", "bip_message_attempt": "INSERT SELECT UPDATE",
		"bip_message_replay_audit": "INSERT SELECT UPDATE", "bip_step_outcome": "INSERT SELECT UPDATE",
		"bip_contract": "SELECT", migrations.VersionTable: "SELECT", migrations.VersionTable + "_id_seq": "",
		"waybill_later": "DELETE INSERT SELECT UPDATE", "waybill_later_id_seq": "USAGE",
		"bip_other": "", "orders": "", "orders_id_seq": "",
	} {
		assert.ElementsMatch(t, strings.Fields(want), s.list(`
			SELECT privilege_type FROM pg_class, aclexplode(relacl)
			WHERE relname = $1 AND pg_get_userbyid(grantee) = $2`, object, role), object)
	}
	s.exec(`SET LOCAL ROLE ` + quoted + `;` + addStep + `; INSERT INTO waybill_later DEFAULT VALUES`)

	runtime := s.Restricted(t).Pool.Config().ConnConfig
	s.exec(`REVOKE INSERT ON bip_step_outcome FROM ` + quoted)
	require.ErrorContains(t, migrations.Grant(t.Context(), runtime, role), "the owner must run")
}
