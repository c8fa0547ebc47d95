package migrations

import (
	"context"
	"database/sql"
	"fmt"
)

// contractIndexes is TBL-7. An index is named <table>_<suffix>_idx.
var contractIndexes = []struct{ table, suffix, columns string }{
	{"bip_message_log", "correlation_id", "correlation_id"},
	{"bip_message_log", "integration_status", "integration, status"},
	{"bip_message_log", "integration_occurred_at", "integration, occurred_at DESC"},
	{"bip_message_log", "source_target", "source_system, target_system"},
	{"bip_message_attempt", "message_id", "message_id"},
	{"bip_message_attempt", "integration_status", "integration, status"},
	{"bip_message_replay_audit", "message_id", "message_id"},
	{"bip_message_replay_audit", "integration_requested_at", "integration, requested_at DESC"},
	{"bip_step_outcome", "message_id", "message_id"},
	{"bip_step_outcome", "status", "status"},
}

const indexState = `
SELECT to_regclass($1) IS NOT NULL,
       (SELECT indisvalid FROM pg_index WHERE indrelid = to_regclass($1) AND indexrelid = to_regclass($2))`

// planIndexes returns the statements that complete TBL-7, to be run once the tables exist.
//
// A table that is already there may be full and in use, so it is indexed concurrently. A table
// about to be created is not: a concurrent build waits for every older transaction in the database.
func planIndexes(ctx context.Context, db *sql.DB) ([]string, error) {
	var work []string
	for _, index := range contractIndexes {
		name := index.table + "_" + index.suffix + "_idx"
		definition := fmt.Sprintf("%s ON %s (%s)", name, index.table, index.columns)

		var adopted bool
		var valid sql.NullBool
		if err := db.QueryRowContext(ctx, indexState, index.table, name).Scan(&adopted, &valid); err != nil {
			return nil, fmt.Errorf("look up index %s: %w", name, err)
		}
		switch {
		case !adopted:
			work = append(work, "CREATE INDEX "+definition)
		case !valid.Valid:
			work = append(work, "CREATE INDEX CONCURRENTLY "+definition)
		case !valid.Bool: // left by a concurrent build that was interrupted
			work = append(work, "DROP INDEX CONCURRENTLY "+name, "CREATE INDEX CONCURRENTLY "+definition)
		}
	}
	return work, nil
}
