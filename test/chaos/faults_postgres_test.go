//go:build chaos

package chaos

import (
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// These need a profile that has failovers.
var (
	syncFailover = fault{
		name: "failover to a synchronous standby", harm: Disruptive, shared: true,
		prepare: func(r *run) {
			r.startStandby()
			db := r.connect()
			for _, sql := range []string{`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`} {
				_, err := db.Exec(r.t.Context(), sql)
				require.NoError(r.t, err)
			}
			r.awaitStandby(db, `sync_state = 'sync'`)
			r.awaitReplication(db)
		},
		inflict: func(r *run, _ *replica) {
			require.NoError(r.t, r.postgres.Crash())
			r.promote()
		},
	}
	// The standby has all from before the fault's start, and misses a second or two.
	laggingFailover = fault{
		name: "failover to a lagging standby", harm: Disruptive, shared: true,
		prepare: func(r *run) {
			r.startStandby()
			r.awaitFullFlow()
		},
		inflict: func(r *run, _ *replica) {
			r.awaitReplication(r.connect())
			r.standby.link.Refuse()
			time.Sleep(r.between(time.Second, 2*time.Second))
			require.NoError(r.t, r.postgres.Crash())
			r.current.LostUntil = Now()
			r.promote()
		},
	}
)

// standby streams from the run's Postgres through link.
type standby struct {
	*pgserver.Server
	link *proxy.Proxy
}

func (r *run) startStandby() {
	link := startLink(r.t, r.postgres.Addr())
	server, err := r.postgres.StartStandby(r.t.Context(), link.Addr())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, server.Close()) })
	r.standby = standby{server, link}
}

// awaitReplication waits until the standby has all that the primary has written so far.
func (r *run) awaitReplication(db *pgx.Conn) {
	var written string
	require.NoError(r.t, db.QueryRow(r.t.Context(), `SELECT pg_current_wal_flush_lsn()::text`).Scan(&written))
	r.awaitStandby(db, `flush_lsn >= '`+written+`'`)
}

func (r *run) awaitStandby(db *pgx.Conn, condition string) {
	testenv.Eventually(r.t, "a standby with "+condition, func() (found bool) {
		require.NoError(r.t, db.QueryRow(r.t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE `+condition+`)`).Scan(&found))
		return found
	})
}

// promote sends the replicas to the standby a moment before it takes writes.
func (r *run) promote() {
	r.postgres = r.standby.Server
	r.fleet.redirect(r.postgres.Addr())
	time.Sleep(r.brief())
	require.NoError(r.t, r.postgres.Promote(r.t.Context()))
}
