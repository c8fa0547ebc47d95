package migrations

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// The queries for what an adapter's role, and prune's, still lack.
var (
	missingRights      = missingRightsOn(storeTables, "SELECT,INSERT,UPDATE")
	missingPruneRights = missingRightsOn(storeTables, "SELECT,UPDATE,DELETE")
)

const storeTables = `starts_with(relname, 'waybill_') OR relname IN
    ('bip_message_log', 'bip_message_attempt', 'bip_message_replay_audit', 'bip_step_outcome', 'bip_contract')`

// missingRightsOn lists the GRANT statements that role $1 still needs on the tables that meet
// a condition, quoted by the server. Sequences are those that belong to a waybill_* table.
func missingRightsOn(tables, onContractTables string) string {
	return `
WITH tables AS (
    SELECT oid, relnamespace, CASE
        WHEN relname IN ('bip_contract', $2) THEN '{SELECT}'
        WHEN starts_with(relname, 'bip_') THEN '{` + onContractTables + `}'
        ELSE '{SELECT,INSERT,UPDATE,DELETE}' END::text[] AS rights
    FROM pg_class
    WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid) AND (` + tables + `)
)
SELECT coalesce(string_agg(format('GRANT %s TO %I', missing, $1::text), '; '), ''), (SELECT count(*) FROM tables)
FROM (
    SELECT format('USAGE ON SCHEMA %s', relnamespace::regnamespace) FROM tables
    WHERE NOT has_schema_privilege($1::name, relnamespace, 'USAGE')
    UNION
    SELECT format('%s ON TABLE %s', privilege, oid::regclass) FROM tables, unnest(rights) AS privilege
    WHERE NOT has_table_privilege($1::name, oid, privilege)
    UNION
    SELECT format('USAGE ON SEQUENCE %s', s.oid::regclass)
    FROM tables t
    JOIN pg_depend d ON d.refobjid = t.oid AND d.classid = 'pg_class'::regclass
    JOIN pg_class s ON s.oid = d.objid
    WHERE 'DELETE' = ANY (t.rights)
      AND CASE WHEN s.relkind = 'S' THEN NOT has_sequence_privilege($1::name, s.oid, 'USAGE') END
) AS rights (missing)`
}

// Grant gives an existing role what a running adapter needs on the tables that are there:
// SELECT, INSERT and UPDATE on the contract's four data tables, those and DELETE on waybill_*,
// and SELECT on bip_contract and VersionTable. It revokes nothing.
//
// Call it after every Up, since a migration may add a table. The role's name is taken literally.
func Grant(ctx context.Context, config *pgx.ConnConfig, role string) error {
	return grantExclusively(ctx, config, role, missingRights)
}

// GrantPrune is [Grant] for the login of `waybill prune`, which has DELETE on the contract's data
// tables in place of INSERT.
func GrantPrune(ctx context.Context, config *pgx.ConnConfig, role string) error {
	return grantExclusively(ctx, config, role, missingPruneRights)
}

func grantExclusively(ctx context.Context, config *pgx.ConnConfig, role, missing string) error {
	err := exclusively(ctx, config, func(db *sql.DB) error { return grant(ctx, db, role, missing) })
	if err != nil {
		return fmt.Errorf("grant rights to role %q: %w", role, err)
	}
	return nil
}

func grant(ctx context.Context, db *sql.DB, role, missing string) error {
	// GRANT reads the name "public" as everyone, even in quotes. No real role has that name.
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1::text)`, role).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		return errors.New("the role does not exist")
	}
	statements, err := missingGrants(ctx, db, role, missing)
	if err != nil || statements == "" {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, statements); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	// A grantor who lacks the right to grant gets only a warning.
	statements, err = missingGrants(ctx, db, role, missing)
	if err != nil || statements == "" {
		return err
	}
	return fmt.Errorf("this login may not grant everything; the owner must run: %s", statements)
}

func missingGrants(ctx context.Context, db *sql.DB, role, missing string) (statements string, err error) {
	var tables int
	if err := db.QueryRowContext(ctx, missing, role, VersionTable).Scan(&statements, &tables); err != nil {
		return "", err
	}
	if tables == 0 {
		return "", errors.New("the search path holds no message store: run `waybill migrate` first")
	}
	return statements, nil
}
