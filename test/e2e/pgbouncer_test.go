package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/localstack"
)

// After each transaction the server connection forgets all session state, so
// that anything which relies on it fails every time, in any PgBouncer version.
const pgbouncerConfig = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 2
server_reset_query_always = 1
`

// viaPgBouncer sends the next replicas through PgBouncer in transaction mode.
func (w *world) viaPgBouncer() {
	t := w.t
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "this test needs PgBouncer, such as Debian's package pgbouncer")
	port, err := localstack.FreePort()
	require.NoError(t, err)
	server, dir := w.role.Pool.Config().ConnConfig, t.TempDir()
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User, server.Password), 0o644))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, pgbouncerConfig, server.Host, server.Port, port, users), 0o644))

	cmd := exec.Command(program, config)
	if os.Geteuid() == 0 { // it refuses to be root
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		require.NoError(t, os.Chmod(filepath.Dir(dir), 0o711))
	}
	bouncer, err := localstack.StartProcess(cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, bouncer.Abort()) })
	url := w.role.URLVia(localstack.Addr(port))
	require.NoError(t, bouncer.WaitReady(t.Context(), func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}))
	w.config.Postgres.ConnectionString = adapter.Secret(url)
}

func TestUsualRowsThroughPgBouncer(t *testing.T) {
	onBothStores(t, layout{}, func(_ *testing.T, w *world) {
		w.viaPgBouncer()
		w.requireUsualRows()
	})
}
