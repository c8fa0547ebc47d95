package e2e_test

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

// row is a log or attempt row. NULL text reads as "".
type row struct {
	ID, Integration string
	Attempt         int
	Status          contract.Status
	Error           string
	CorrelationID   string
	Retries         int
	Storage         contract.PayloadStorage
	Payload         []byte
	Replayable      bool
	DisabledReason  string
	// Steps is empty in a log row.
	Steps []contract.StepEntry
}

func rowColumns(attempt, steps string) string {
	return `SELECT message_id, integration, ` + attempt + `, status, coalesce(error, ''), coalesce(correlation_id, ''),
		coalesce(auto_redelivery_count, 0), payload_storage, payload_bytes, replayable, coalesce(replay_disabled_reason, ''), ` + steps
}

// steps lists the row's steps as "id STATUS".
func (r row) steps() (steps []string) {
	for _, s := range r.Steps {
		steps = append(steps, s.Step+" "+string(s.Status))
	}
	return steps
}

func query[T any](w *world, scan pgx.RowToFunc[T], sql string, args ...any) []T {
	w.t.Helper()
	rows, _ := w.db.Pool.Query(w.t.Context(), sql, args...) // CollectRows returns its error
	values, err := pgx.CollectRows(rows, scan)
	require.NoError(w.t, err, sql)
	return values
}

// scalar returns the one value of a query, made as the database's owner.
func scalar[T any](w *world, sql string, args ...any) T {
	w.t.Helper()
	values := query(w, pgx.RowTo[T], sql, args...)
	require.Len(w.t, values, 1, sql)
	return values[0]
}

// exec runs SQL as the database's owner.
func (w *world) exec(sql string, args ...any) {
	w.t.Helper()
	_, err := w.db.Pool.Exec(w.t.Context(), sql, args...)
	require.NoError(w.t, err, sql)
}

// logRow returns the zero row for an id that is not journalled.
func (w *world) logRow(id string) row {
	w.t.Helper()
	rows := query(w, pgx.RowToStructByPos[row], rowColumns("last_attempt", "'[]'::jsonb")+` FROM bip_message_log WHERE message_id = $1`, id)
	return append(rows, row{})[0]
}

func (w *world) attempts(id string) []row {
	w.t.Helper()
	return query(w, pgx.RowToStructByPos[row],
		rowColumns("attempt", "steps_json")+` FROM bip_message_attempt WHERE message_id = $1 ORDER BY attempt`, id)
}

// waitStatus waits until the log row shows that attempt and status, and returns
// the attempt's row.
func (w *world) waitStatus(id string, attempt int, status contract.Status) row {
	w.t.Helper()
	var seen row
	defer func() {
		if seen.Attempt != attempt || seen.Status != status {
			w.t.Logf("%s is %q at attempt %d: %s", id, seen.Status, seen.Attempt, seen.Error)
		}
	}()
	w.eventually(fmt.Sprintf("%s to be %s at attempt %d", id, status, attempt), func() bool {
		seen = w.logRow(id)
		return seen.Attempt == attempt && seen.Status == status
	})
	attempts := w.attempts(id)
	require.NotEmpty(w.t, attempts)
	return attempts[len(attempts)-1]
}

// count returns how many of the integration's messages have the status.
func (w *world) count(status contract.Status) int {
	w.t.Helper()
	return scalar[int](w, `SELECT count(*) FROM bip_message_log WHERE integration = $1 AND status = $2`, w.name, status)
}

func (w *world) waitCount(status contract.Status, count int) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("%d messages to be %s", count, status), func() bool { return w.count(status) == count })
}

// ledger returns a step's recorded status, or "".
func (w *world) ledger(id, step string) contract.StepStatus {
	w.t.Helper()
	return scalar[contract.StepStatus](w,
		`SELECT coalesce(min(status), '') FROM bip_step_outcome WHERE idempotency_key = $1`, contract.StepKey(id, step))
}

// holdOpen runs SQL in a transaction, which keeps its locks until the returned
// function rolls it back.
func (w *world) holdOpen(sql string) (rollBack func()) {
	w.t.Helper()
	tx, err := w.db.Pool.Begin(w.t.Context())
	require.NoError(w.t, err)
	rollBack = func() { _ = tx.Rollback(context.Background()) } // a second call has nothing to do
	w.t.Cleanup(rollBack)
	_, err = tx.Exec(w.t.Context(), sql)
	require.NoError(w.t, err)
	return rollBack
}

// roleName is the replicas' login.
func (w *world) roleName() string { return w.role.Pool.Config().ConnConfig.User }

// requireNotStored searches every table for the text, in text and bytea columns.
func (w *world) requireNotStored(text string) {
	w.t.Helper()
	tables := query(w, pgx.RowTo[string], `SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relname ~ '^(bip|waybill)_'`)
	require.NotEmpty(w.t, tables)
	for _, table := range tables {
		require.Empty(w.t, query(w, pgx.RowTo[string], `SELECT t::text FROM `+table+` t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0`,
			text, hex.EncodeToString([]byte(text))), table)
	}
}
