// Package migrations provisions the message store: the contract's bip_* tables and Waybill's own
// waybill_* tables. A running adapter never calls it; `waybill migrate` does.
//
// Tables are found through the connection's search_path and created in its first schema.
// Migrations only add, so an older binary accepts a newer schema.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
)

// VersionTable records which of Waybill's own migrations have been applied.
const VersionTable = "waybill_schema_version"

//go:embed */*.sql
var files embed.FS

// Options adjusts Up. The zero value provisions everything.
type Options struct {
	// ContractOnly creates the bip_* tables and nothing else, not even VersionTable.
	// A later run without it adds the rest.
	ContractOnly bool
}

// Up creates whatever the store lacks, over two connections of its own.
//
// It adopts bip_* tables that already exist, and builds their missing or invalid indexes without
// blocking writers. Any number of calls may run at once: they take turns until ctx ends. A call
// that was interrupted is finished by the next one. The database's and the role's timeouts do not apply.
func Up(ctx context.Context, config *pgx.ConnConfig, opts Options) error {
	return exclusively(ctx, config, func(db *sql.DB) error {
		if err := checkEncoding(ctx, db); err != nil {
			return err
		}
		if err := upContract(ctx, db); err != nil {
			return fmt.Errorf("provision the contract's tables: %w", err)
		}
		if opts.ContractOnly {
			return nil
		}
		if err := apply(ctx, db, "waybill", goose.WithTableName(VersionTable)); err != nil {
			return fmt.Errorf("provision Waybill's tables: %w", err)
		}
		return nil
	})
}

// checkEncoding refuses a database that a running adapter would refuse.
func checkEncoding(ctx context.Context, db *sql.DB) error {
	var encoding string
	if err := db.QueryRowContext(ctx, `SHOW server_encoding`).Scan(&encoding); err != nil {
		return fmt.Errorf("read the database's encoding: %w", err)
	}
	if encoding != "UTF8" {
		return fmt.Errorf("the database's encoding is %s: use one that was created with ENCODING 'UTF8'", encoding)
	}
	return nil
}

// upContract keeps no version: others provision these tables too, so only the catalog can say
// what is there.
func upContract(ctx context.Context, db *sql.DB) error {
	work, err := planIndexes(ctx, db)
	if err != nil {
		return err
	}
	if err := apply(ctx, db, "contract", goose.WithDisableVersioning(true)); err != nil {
		return err
	}
	for _, statement := range work {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func apply(ctx context.Context, db *sql.DB, dir string, versioning goose.ProviderOption) error {
	sources, err := fs.Sub(files, dir)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, sources, versioning, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
