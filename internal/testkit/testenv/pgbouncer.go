package testenv

import (
	"context"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack"
)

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
%s
`

// ResetAlways is a PgBouncer setting that clears all session state after each transaction,
// so that anything which relies on it fails every time, in any PgBouncer version.
const ResetAlways = "server_reset_query_always = 1"

// ViaPgBouncer starts PgBouncer in transaction mode, with two server connections and any
// further settings, and returns URL through it.
func (db *DB) ViaPgBouncer(t testing.TB, settings ...string) string {
	t.Helper()
	program, err := osexec.LookPath("pgbouncer")
	if err != nil {
		program, err = osexec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "this test needs PgBouncer, such as Debian's package pgbouncer")
	port, err := localstack.FreePort()
	require.NoError(t, err)
	server := db.Pool.Config().ConnConfig
	dir := t.TempDir()
	users := filepath.Join(dir, "users")
	config := filepath.Join(dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User, server.Password), 0o644))
	text := fmt.Appendf(nil, pgbouncerConfig, server.Host, server.Port, port, users, strings.Join(settings, "\n"))
	require.NoError(t, os.WriteFile(config, text, 0o644))

	cmd := osexec.Command(program, config)
	if os.Geteuid() == 0 { // it refuses to be root
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		require.NoError(t, os.Chmod(filepath.Dir(dir), 0o711))
	}
	bouncer, err := localstack.StartProcess(cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, bouncer.Abort()) })
	url := db.URLVia(localstack.Addr(port))
	require.NoError(t, bouncer.WaitReady(t.Context(), func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}))
	return url
}
