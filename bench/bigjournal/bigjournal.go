// Package bigjournal gives benchmarks a journal that already holds millions of
// messages. It is filled by SQL on first use and kept in the user's cache folder.
//
// The messages are numbered from 1, belong to one integration, and span the 30
// days before the filling. Each has a log row, an attempt row, Waybill's own row,
// two tags and a small JSON payload that does not expire. Every tenth is dead-lettered,
// for one of three causes whose text varies in its ids and numbers.
package bigjournal

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/migrations"
)

const (
	// Messages is the full size.
	Messages = 5_000_000
	// Integration owns every message, and read them from the 12 partitions of Topic.
	Integration = "orders"
	// topic is the integration's default input topic.
	topic = "bip." + Integration + ".in"
	// Database is the database that holds the journal.
	Database = "postgres"
)

// ID returns the id of message n.
func ID(n int) string { return uuid.UUID(md5.Sum([]byte(strconv.Itoa(n)))).String() }

// Key returns the record key of message n, which is also its correlation id.
func Key(n int) string { return "customer-" + strconv.Itoa(n%keys) }

// Order returns the value of message n's tag "order", which no other has. Its tag "region" is one of five.
func Order(n int) string { return "SO-" + strconv.Itoa(n) }

// Failed reports whether message n was dead-lettered.
func Failed(n int) bool { return n%10 == 0 }

// Settings returns the server settings of every benchmark.
func Settings() map[string]string {
	return map[string]string{
		"fsync":                     "on",
		"synchronous_commit":        "on",
		"shared_buffers":            "2GB",
		"max_wal_size":              "8GB",
		"min_wal_size":              "2GB",
		"default_toast_compression": "lz4",
		"track_commit_timestamp":    "on",
	}
}

// Open starts Postgres on a journal of that many messages, migrated to the
// current schema. The caller closes the server. One process at a time can have a
// size open, and what it changes stays: delete the folder to start afresh.
func Open(ctx context.Context, messages int) (*pgserver.Server, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	return OpenAt(ctx, filepath.Join(cache, "waybill", fmt.Sprintf("bigjournal-%d", messages)), messages)
}

// OpenAt is Open for a journal that is kept in dir.
func OpenAt(ctx context.Context, dir string, messages int) (*pgserver.Server, error) {
	marker := filepath.Join(dir, fmt.Sprint("filled-", len(tables))) // so that a kept journal gets a table that is new
	if _, err := os.Stat(marker); err != nil {
		if err := build(ctx, dir, messages); err != nil {
			return nil, fmt.Errorf("fill the journal in %s: %w", dir, err)
		}
		if err := os.WriteFile(marker, nil, 0o600); err != nil {
			return nil, err
		}
	}
	return Start(ctx, pgserver.Config{Dir: dir, Settings: Settings()})
}

// Start starts a server and brings its Database to the current schema. It fills nothing.
func Start(ctx context.Context, config pgserver.Config) (*pgserver.Server, error) {
	server, err := pgserver.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	login, err := pgx.ParseConfig(server.URL(Database))
	if err == nil {
		err = migrations.Up(ctx, login, migrations.Options{})
	}
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

func build(ctx context.Context, dir string, messages int) error {
	// At this WAL level, a table that its own transaction emptied is not logged.
	server, err := Start(ctx, pgserver.Config{Dir: dir, Settings: map[string]string{
		"wal_level": "minimal", "max_wal_senders": "0", "max_wal_size": "4GB",
		"maintenance_work_mem": "1GB", "autovacuum": "off", "jit": "off",
	}})
	if err != nil {
		return err
	}
	return errors.Join(fill(ctx, server.URL(Database), messages), server.Close())
}
