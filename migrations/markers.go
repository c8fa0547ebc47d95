package migrations

import (
	"context"
	"database/sql"
	_ "embed" // for MarkersSQL
	"fmt"

	"github.com/jackc/pgx/v5"
)

// MarkersSQL creates waybill_marker, which transactional steps need in the database that they
// write to. It can be run again, and is meant for a team's own migrations and tests.
//
//go:embed markers.sql
var MarkersSQL string

var missingMarkerRights = missingRightsOn(`relname = 'waybill_marker'`, "")

// UpMarkers creates the marker table unless it is there, and gives the roles the rights that
// an integration needs on it.
func UpMarkers(ctx context.Context, config *pgx.ConnConfig, roles ...string) error {
	return exclusively(ctx, config, func(db *sql.DB) error {
		// CREATE INDEX waits for the table's writers even if the index is there.
		var exists bool
		if err := db.QueryRowContext(ctx, `SELECT to_regclass('waybill_marker_age') IS NOT NULL`).Scan(&exists); err != nil {
			return fmt.Errorf("look for the marker table: %w", err)
		}
		if !exists {
			if err := createMarkers(ctx, db); err != nil {
				return fmt.Errorf("provision the marker table: %w", err)
			}
		}
		for _, role := range roles {
			if err := grant(ctx, db, role, missingMarkerRights); err != nil {
				return fmt.Errorf("grant rights to role %q: %w", role, err)
			}
		}
		return nil
	})
}

func createMarkers(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, MarkersSQL); err != nil {
		return err
	}
	return tx.Commit()
}
