package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/migrations"
)

// store is a database with the contract's tables and Waybill's.
type store struct {
	server   *pgserver.Server
	database string
	pid      int // the postmaster's
	pool     *pgxpool.Pool
	distant  *proxy.Proxy // adds a 1 ms round trip
	// full says that the tables hold rows that have to stay.
	full bool
}

func openStore(ctx context.Context, server *pgserver.Server, database string) (*store, error) {
	config, err := pgxpool.ParseConfig(server.URL(database) + "&enable_seqscan=off&jit=off&application_name=harness")
	if err == nil {
		err = server.EnsureDatabase(ctx, database)
	}
	if err == nil {
		err = migrations.Up(ctx, config.ConnConfig, migrations.Options{})
	}
	if err != nil {
		return nil, err
	}
	s := &store{server: server, database: database}
	s.pool, err = pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s.pid, err = postmaster(ctx, s.pool)
	if err == nil {
		s.distant, err = proxy.Start(proxy.Config{Target: server.Addr(), Delay: 500 * time.Microsecond})
	}
	if err != nil {
		s.pool.Close()
		return nil, err
	}
	return s, nil
}

func (s *store) close() {
	s.pool.Close()
	_ = s.distant.Close()
}

func (s *store) jdbcURL(distant bool) string {
	addr := s.server.Addr()
	if distant {
		addr = s.distant.Addr()
	}
	return "jdbc:postgresql://" + addr + "/" + s.database + "?sslmode=disable"
}

const truncateAll = `DO $$ BEGIN EXECUTE (
	SELECT 'TRUNCATE ' || string_agg(quote_ident(tablename), ', ') FROM pg_tables
	WHERE tablename ~ '^(bip|waybill)_' AND tablename NOT IN ('bip_contract', '` + migrations.VersionTable + `')
); END $$`

// deleteOurs deletes one run's rows. $2 lists the topic's ids, to catch messages that have a
// waybill_message row but no log row yet.
const deleteOurs = `
	WITH logs AS (DELETE FROM bip_message_log WHERE source_system = $1 RETURNING message_id),
	ids AS (SELECT array_agg(message_id) || $2::text[] AS ids FROM logs),
	attempts AS (DELETE FROM bip_message_attempt WHERE message_id IN (SELECT message_id FROM logs))
	DELETE FROM waybill_message WHERE message_id = ANY((SELECT ids FROM ids)::text[])`

// reset removes what earlier runs wrote.
func (s *store) reset(ctx context.Context, t *topic) (err error) {
	if s.full {
		_, err = s.pool.Exec(ctx, deleteOurs, t.source, ids(t.records))
	} else {
		_, err = s.pool.Exec(ctx, truncateAll)
	}
	return err
}

// hasRows reports whether any record of the topic is journalled.
func (s *store) hasRows(ctx context.Context, t *topic) (found bool, err error) {
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM bip_message_log WHERE source_system = $1)`, t.source).Scan(&found)
	return found, err
}

// drained reports whether all are. It counts only once the last ones are there.
func (s *store) drained(ctx context.Context, t *topic) (done bool, err error) {
	err = s.pool.QueryRow(ctx, `
		SELECT CASE WHEN (SELECT count(*) FROM bip_message_log WHERE message_id = ANY($1)) = cardinality($1)
			THEN (SELECT count(*) FROM bip_message_log WHERE source_system = $2) >= $3 ELSE false END`,
		t.lastIDs, t.source, len(t.records)).Scan(&done)
	return done, err
}
