package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/migrations"
)

// requireUsualRows puts an integration through load, a retry, a dead letter, a
// resend and a redo. Every environment must end with the same rows.
func (w *world) requireUsualRows() {
	t := w.t
	t.Helper()
	r := w.start(inTurn(inStep("erp", succeed), inStep("mail", func(ctx context.Context, m *adapter.Message) error {
		switch {
		case m.ID == "flaky" && m.Try == 1:
			return errDown
		case m.ID == "refused":
			return refuseFirstAttempt(ctx, m)
		}
		return nil
	})))
	w.produce(append(series(100, 20), record("a", "flaky"), record("b", "refused"))...)
	w.waitCaughtUp()
	r.resend("refused", `{"redoSteps": ["erp"]}`)
	w.waitCaughtUp()

	var history []string
	for _, id := range []string{"m99", "flaky", "refused"} {
		for _, a := range w.attempts(id) {
			history = append(history, fmt.Sprintf("%s #%d %s %s %q %v", a.Payload, a.Attempt, a.CorrelationID, a.Status, a.Error, a.steps()))
		}
	}
	require.Equal(t, []string{
		`m99 #1 k19 COMPLETED "" [erp DELIVERED mail DELIVERED]`,
		`flaky #1 a COMPLETED "" [erp DELIVERED mail FAILED erp SKIPPED mail DELIVERED]`,
		`refused #1 b DLQ "step mail: the target refuses it" [erp DELIVERED mail FAILED]`,
		`refused #2 b COMPLETED "" [erp DELIVERED mail DELIVERED]`,
	}, history)
	require.Equal(t, 102, w.count(contract.StatusCompleted))
	require.Equal(t, 204, scalar[int](w, `SELECT count(*) FROM bip_step_outcome WHERE status = 'DELIVERED'`))
	require.Equal(t, contract.ResendPublished, scalar[contract.ResendStatus](w, `SELECT status FROM bip_message_replay_audit`))
	r.stop()
	require.NotContains(t, r.log(), "SQLSTATE")
}

func TestUsualRows(t *testing.T) {
	onBothStores(t, layout{}, func(_ *testing.T, w *world) { w.requireUsualRows() })
}

// extendSchema adds the columns of TBL-8.
func (w *world) extendSchema() {
	w.t.Helper()
	for _, table := range []string{"bip_message_log", "bip_message_attempt"} {
		w.exec(`ALTER TABLE ` + table + ` ADD payload_ref text, ADD payload_sha256 text`)
	}
	w.exec(`ALTER TABLE bip_step_outcome
		ADD checkpoint_storage text CHECK (checkpoint_storage IN ('postgres_inline', 's3_object')),
		ADD checkpoint_body_encoding text CHECK (checkpoint_body_encoding IN ('null', 'bytes', 'utf8', 'json')),
		ADD checkpoint_body_bytes bytea, ADD checkpoint_body_size_bytes bigint, ADD checkpoint_body_ref text,
		ADD checkpoint_body_sha256 text, ADD checkpoint_content_type text, ADD checkpoint_expires_at timestamptz,
		ADD checkpoint_headers_json jsonb NOT NULL DEFAULT '{}', ADD checkpoint_properties_json jsonb NOT NULL DEFAULT '{}'`)
}

func TestUsualRowsOnTheExtendedSchema(t *testing.T) {
	onBothStores(t, layout{}, func(_ *testing.T, w *world) {
		w.extendSchema()
		w.requireUsualRows()
	})
}

// confine gives the integration a login that sees only its own rows (DB-3).
func (w *world) confine() *world {
	w.t.Helper()
	w.role = w.db.Restricted(w.t)
	w.config.Postgres.ConnectionString = adapter.Secret(w.role.URL)
	for _, table := range []string{"bip_message_log", "bip_message_attempt", "bip_message_replay_audit"} {
		w.exec(fmt.Sprintf(`ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY; CREATE POLICY %[2]s ON %[1]s TO %[2]s USING (integration = '%[3]s')`,
			table, w.roleName(), w.name))
	}
	return w
}

func TestUsualRowsUnderRowLevelSecurity(t *testing.T) {
	onBothStores(t, layout{}, func(_ *testing.T, w *world) { w.confine().requireUsualRows() })
}

func TestHiddenRowsOfAnotherIntegrationSkipNoStep(t *testing.T) {
	t.Parallel()
	t.Run("own tables", func(t *testing.T) {
		first := newWorld(t, layout{}).confine()
		requireSeparateHistories(first, first.neighbour(layout{}).confine())
	})
	t.Run("contract only", func(t *testing.T) {
		first := newWorld(t, layout{contractOnly: true}).confine()
		requireForeignIDIsDeadLettered(first, first.neighbour(layout{}).confine())
	})
}

func TestStepFromBeforeACrashIsSkippedUnderRowLevelSecurity(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		w.confine().exec(`INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, occurred_at)
			VALUES ('order:erp', 'order', 'erp', 'DELIVERED', now())`)
		g := w.newGate()
		var c calls
		w.produce(record("k", "order"))
		w.start(inTurn(inStep("erp", succeed), c.of(g.holding("order"))))
		w.waitCalls(&c, "order", 1)
		require.Empty(t, w.logRow("order").Status, "looking for a hidden row leaves none behind")

		g.open()
		require.Equal(t, []string{"erp SKIPPED"}, w.waitStatus("order", 1, contract.StatusCompleted).steps())
	})
}

// With Waybill's tables, another adapter's id has no claim in them.
func TestHiddenRowsOfAnotherAdapterSkipNoStep(t *testing.T) {
	w := newWorld(t, layout{}).confine()
	w.exec(`INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, occurred_at)
			VALUES ('order:erp', 'order', 'erp', 'DELIVERED', now());
		INSERT INTO bip_message_log (message_id, integration, schema_version, status, occurred_at, last_attempt)
			VALUES ('order', 'other', 1, 'COMPLETED', now(), 1)`)
	var c calls
	r := w.start(inStep("erp", c.of(succeed)))
	w.produce(record("k", "order"))
	scoped := contract.ScopedID(w.name, "order")
	require.Equal(t, []string{"erp DELIVERED"}, w.waitStatus(scoped, 1, contract.StatusCompleted).steps())

	r.resend("order", "")
	require.Equal(t, []string{"erp SKIPPED"}, w.waitStatus(scoped, 2, contract.StatusCompleted).steps())
	require.Equal(t, 1, c.count("order"))
}

func TestThirtyIntegrationsFitInPostgresDefaultConnections(t *testing.T) {
	const integrations, each = 30, 30
	base := newWorld(t, layout{})
	// Of the default 100, three are reserved for superusers.
	base.exec(`ALTER ROLE ` + base.roleName() + ` CONNECTION LIMIT 97`)
	var worlds []*world
	for range integrations {
		w := base.neighbour(layout{})
		records := make([]*kgo.Record, each)
		for i := range records {
			records[i] = record(fmt.Sprint(i), fmt.Sprint(w.name, i))
		}
		w.produce(records...)
		worlds = append(worlds, w)
	}
	var replicas []*replica
	for _, w := range worlds {
		replicas = append(replicas, w.launch(inStep("erp", succeed)))
	}

	base.eventually("all messages", func() bool {
		return scalar[int](base, `SELECT count(*) FROM bip_message_log WHERE status = 'COMPLETED'`) == integrations*each
	})
	for _, r := range replicas {
		r.beginStop()
	}
	for _, r := range replicas {
		require.NoError(t, r.wait())
		require.NotContains(t, r.log(), "SQLSTATE 53300", "too many connections")
	}
}

func TestJDBCParametersAndAnAwkwardPasswordAreObeyed(t *testing.T) {
	const password = "hush@up/and down"
	w := newWorld(t, layout{})
	w.exec(`CREATE SCHEMA store; ALTER ROLE ` + w.roleName() + ` PASSWORD '` + password + `'`)
	inSchema := w.db.Pool.Config().ConnConfig
	inSchema.RuntimeParams["search_path"] = "store"
	require.NoError(t, migrations.Up(t.Context(), inSchema, migrations.Options{}))
	require.NoError(t, migrations.Grant(t.Context(), inSchema, w.roleName()))
	login := func(parameters string) []string {
		return []string{"POSTGRES_JDBC_URL=jdbc:postgresql://" + w.db.Addr() + "/" + w.db.Name + "?currentSchema=store&" + parameters,
			"POSTGRES_PASSWORD=" + password, "WAYBILL_LOG_LEVEL=debug"}
	}
	w.produce(record("k", "order"))

	stranger, err := certs.New()
	require.NoError(t, err)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, stranger.CAPEM, 0o600))
	strict := w.spawnWith(succeed, append(w.platformEnv(), login("sslmode=verify-full&sslrootcert="+ca)...))
	require.Contains(t, strings.ToLower(strict.waitLog("waiting for the message store")), "tls")
	strict.kill()
	require.Empty(t, w.kafka.Committed(w.name, w.input))

	lenient := w.spawn(succeed, login("sslmode=prefer")...)
	w.waitCaughtUp()
	require.Equal(t, contract.StatusCompleted, scalar[contract.Status](w, `SELECT status FROM store.bip_message_log`))
	require.Zero(t, scalar[int](w, `SELECT count(*) FROM public.bip_message_log`))
	require.NotContains(t, strict.log()+lenient.log(), "hush")
}
