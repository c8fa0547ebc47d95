package certify

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/schemas"
)

// A journalRow is a row of the log or of the attempt table.
type journalRow struct {
	Table                string
	Attempt              int
	MessageID            string
	CorrelationID        *string
	ContentType          *string
	SourceSystem         *string
	TargetSystem         *string
	PayloadStorage       string
	PayloadSizeBytes     *int
	PayloadBytes         []byte
	PayloadExpiresAt     *time.Time
	Replayable           bool
	ReplayDisabledReason *string
	Integration          string
	SchemaVersion        int
	Status               string
	AutoRedelivered      bool
	AutoRedeliveryCount  *int
	AutoRedeliveryMax    *int
	OccurredAt           time.Time
	Error                *string
	RouteID              string // Attempt rows only.
	StepsJSON            string // Attempt rows only.
}

const journalColumns = `message_id, correlation_id, content_type, source_system, target_system, payload_storage,
	payload_size_bytes, payload_bytes, payload_expires_at, replayable, replay_disabled_reason, integration, schema_version,
	status, auto_redelivered, auto_redelivery_count, auto_redelivery_max, occurred_at, error`

// column names one of the row's columns in a report.
func (r journalRow) column(name string) string { return r.Table + " row: " + name }

type ledgerRow struct {
	MessageID   *string
	StepID      string
	Status      string
	EndpointURI *string
	Error       *string
	OccurredAt  time.Time
	UpdatedAt   time.Time
}

type auditRow struct {
	ReplayID      string
	Integration   string
	ReplayAttempt int
	RequestedBy   *string
	Reason        *string
	RedoSteps     []string
	TargetTopic   string
	Status        string
	RequestedAt   time.Time
	PublishedAt   *time.Time
	Error         *string
}

// A write is an entry of the history that probes.sql keeps.
type write struct {
	Transaction, LockTimeout, StatementTimeout, Relation, Status string
}

type observedStep struct {
	Step           string  `json:"step"`
	Status         string  `json:"status"`
	IdempotencyKey string  `json:"idempotencyKey"`
	EndpointURI    string  `json:"endpointUri"`
	Error          *string `json:"error"`
}

func query[Row any](t *trial, sql string, args ...any) []Row {
	rows, _ := t.db.Query(t.ctx, sql, args...) // CollectRows returns the error.
	collected, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[Row])
	t.must(err, "read its database")
	return collected
}

func value[T any](t *trial, sql string, args ...any) T {
	var v T
	t.must(t.db.QueryRow(t.ctx, sql, args...).Scan(&v), "read its database")
	return v
}

// one ends the scenario unless there is exactly one item.
func one[T any](t *trial, what string, items []T) T {
	if len(items) != 1 {
		t.abort(what, "1", show(len(items)))
	}
	return items[0]
}

func (t *trial) log(id string) journalRow {
	return one(t, "log rows with the id "+show(id), query[journalRow](t,
		`SELECT 'log' AS table, last_attempt AS attempt, `+journalColumns+` FROM bip_message_log WHERE message_id = $1`, id))
}

const selectAttempts = `SELECT 'attempt' AS table, attempt, route_id, steps_json::text, ` + journalColumns + ` FROM bip_message_attempt `

func (t *trial) attempts(id string) []journalRow {
	return query[journalRow](t, selectAttempts+`WHERE message_id = $1 ORDER BY attempt`, id)
}

func (t *trial) attempt(id string, n int) journalRow {
	return one(t, fmt.Sprintf("rows for attempt %d", n), query[journalRow](t, selectAttempts+`WHERE message_id = $1 AND attempt = $2`, id, n))
}

// rows returns the log row and the attempt row that it points to.
func (t *trial) rows(id string) []journalRow {
	log := t.log(id)
	return []journalRow{log, t.attempt(id, log.Attempt)}
}

// attemptByPayload finds a message whose id the adapter chose.
func (t *trial) attemptByPayload(m *message) journalRow {
	return one(t, "attempt rows with the payload", query[journalRow](t, selectAttempts+`WHERE payload_bytes = $1`, m.Value))
}

func (t *trial) ledgerRows(key string) []ledgerRow {
	return query[ledgerRow](t, `SELECT message_id, step_id, status, endpoint_uri, error, occurred_at, updated_at
		FROM bip_step_outcome WHERE idempotency_key = $1`, key)
}

func (t *trial) ledger(m *message, step string) ledgerRow {
	return one(t, "ledger rows with the key <message id>:"+step, t.ledgerRows(m.id+":"+step))
}

func (t *trial) audits(id string) []auditRow {
	return query[auditRow](t, `SELECT replay_id::text, integration, replay_attempt, requested_by, reason, redo_steps, target_topic,
		status, requested_at, published_at, error FROM bip_message_replay_audit WHERE message_id = $1 ORDER BY requested_at`, id)
}

func (t *trial) audit(id string) auditRow { return one(t, "audit rows", t.audits(id)) }

func (t *trial) writes(id string, tables ...string) []write {
	return query[write](t, `SELECT transaction, lock_timeout, statement_timeout, relation, status
		FROM certify.write WHERE message_id = $1 AND relation = ANY ($2) ORDER BY seq`, id, tables)
}

// observed reads an attempt's steps_json, having checked it against the schema.
func (t *trial) observed(row journalRow) []observedStep {
	t.conforms("steps_json", schemas.Steps, []byte(row.StepsJSON))
	var steps []observedStep
	if err := json.Unmarshal([]byte(row.StepsJSON), &steps); err != nil {
		t.abort("steps_json", "a list of steps", row.StepsJSON)
	}
	return steps
}

// stepSummary sums up an attempt's steps as "a DELIVERED", "b FAILED" and so on.
func (t *trial) stepSummary(row journalRow) []string {
	var stepSummary []string
	for _, step := range t.observed(row) {
		stepSummary = append(stepSummary, step.Step+" "+step.Status)
	}
	return stepSummary
}
