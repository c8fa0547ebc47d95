package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A connection can go silent, as when a firewall forgets it or a server vanishes in a
// failover. Nothing then tells either end, and the others in the pool are silent too.

const (
	// pingTimeout bounds the pool's check of a connection that has been idle.
	pingTimeout = 2 * time.Second
	// closeTimeout bounds the wait for the server's goodbye. Until then a connection keeps
	// its place in the pool.
	closeTimeout = time.Second
)

func boundSilence(config *pgxpool.Config) {
	config.PingTimeout = pingTimeout
	config.BeforeClose = func(conn *pgx.Conn) {
		socket := conn.PgConn().Conn()
		time.AfterFunc(closeTimeout, func() { _ = socket.Close() })
	}
}

// askForKeepalives has the server end a session within 30 s of losing touch with us.
// By default it takes over two hours, for which a batch that arrived in part keeps its locks.
func askForKeepalives(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config('tcp_keepalives_idle', '10', false), set_config('tcp_keepalives_interval', '5', false),
		set_config('tcp_keepalives_count', '4', false), set_config('tcp_user_timeout', '30000', false)`)
	return err
}
