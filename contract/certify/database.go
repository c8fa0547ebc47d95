package certify

import (
	"context"
	_ "embed"
	"encoding/json"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/migrations"
)

// The contract's tables.
const (
	logTable     = "bip_message_log"
	attemptTable = "bip_message_attempt"
	ledgerTable  = "bip_step_outcome"
	auditTable   = "bip_message_replay_audit"
)

// anyTable stands for all tables in a fault, the adapter's own included.
const anyTable = "%"

//go:embed probes.sql
var probesSQL string

// createDatabase makes the instance's database with the tables, the adapter's
// grants and the suite's probes. Its name is generated and needs no quoting.
func (in *instance) createDatabase(ctx context.Context) error {
	if _, err := in.testbed.db.Exec(ctx, "CREATE DATABASE "+in.database+" TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'"); err != nil {
		return err
	}
	in.onClose(func(ctx context.Context) error {
		_, err := in.testbed.db.Exec(ctx, "DROP DATABASE "+in.database+" WITH (FORCE)")
		return err
	})
	config := in.testbed.db.Config()
	config.ConnConfig.Database = in.database
	config.ConnConfig.RuntimeParams["search_path"] = "public"
	if err := migrations.Up(ctx, config.ConnConfig, migrations.Options{ContractOnly: in.testbed.opts.Tables == ContractTables}); err != nil {
		return err
	}
	var err error
	in.db, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return err
	}
	in.onClose(func(context.Context) error {
		in.db.Close()
		return nil
	})
	_, err = in.db.Exec(ctx, strings.ReplaceAll(probesSQL, "ADAPTER_ROLE", in.testbed.role))
	return err
}

func (t *trial) exec(sql string, args ...any) {
	_, err := t.db.Exec(t.ctx, sql, args...)
	t.must(err, "change its database")
}

// updateRows changes a message's log and attempt rows alike, as an operator might.
func (t *trial) updateRows(id, assignments string) {
	for _, table := range []string{attemptTable, logTable} {
		t.exec("UPDATE "+table+" SET "+assignments+" WHERE message_id = $1", id)
	}
}

// A fault makes the database refuse the adapter's writes of certain rows. The suite uses it to check
// order: while a write is refused, everything that must precede it has happened, and nothing that must
// follow it.
type fault struct {
	table string
	match rowPattern
	// sqlstate defaults to 08006, a failed connection. One of class 01 is raised
	// as a warning and lets the write pass.
	sqlstate string
	// atCommit lets the statement succeed and fails when its transaction commits.
	atCommit bool
}

// A rowPattern matches the rows that have all of its non-empty values.
type rowPattern struct {
	MessageID     string `json:"message_id,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	StepID        string `json:"step_id,omitempty"`
	Status        string `json:"status,omitempty"`
	Storage       string `json:"payload_storage,omitempty"`
}

// An activeFault is a fault that is in force until it is removed.
type activeFault struct {
	t       *trial
	counter string // A sequence, because it must survive the rollback.
}

func (t *trial) inject(f fault) activeFault {
	counter := "certify.strikes_" + unique()
	pattern, err := json.Marshal(f.match)
	t.must(err, "describe a fault")
	t.exec("CREATE SEQUENCE " + counter)
	t.exec(`INSERT INTO certify.fault VALUES ($1, $2, $3, coalesce(nullif($4, ''), '08006'), $5)`,
		counter, f.table, string(pattern), f.sqlstate, f.atCommit)
	return activeFault{t, counter}
}

func (f activeFault) hits() int {
	return value[int](f.t, "SELECT coalesce(pg_sequence_last_value($1::text::regclass), 0)", f.counter)
}

func (f activeFault) remove() { f.t.exec("DELETE FROM certify.fault WHERE counter = $1", f.counter) }
