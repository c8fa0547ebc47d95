package pgconf

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

const password = `p@ss/ w;"'\`

func TestAgainstPostgres(t *testing.T) {
	dir := t.TempDir()
	server, err := pgserver.Start(t.Context(), pgserver.Config{Dir: dir, Fast: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	admin, err := pgx.Connect(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	for _, statement := range []string{
		"CREATE ROLE ann LOGIN PASSWORD $$" + password + "$$",
		`CREATE SCHEMA "Journal" AUTHORIZATION ann`,
		"ALTER SYSTEM SET ssl = on",
	} {
		_, err = admin.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	require.NoError(t, admin.Close(t.Context()))
	login := func(host, mode, ca string) Settings {
		url := fmt.Sprintf("jdbc:postgresql://%s:%d/postgres?currentSchema=%%22Journal%%22&sslmode=%s", host, server.Port(), mode)
		return Settings{JDBCURL: setting.Secret(url), Username: "ann", Password: password, RootCertificate: ca}
	}

	assert.Equal(t, "plain Journal", connect(t, login("localhost", "prefer", "")))
	for _, mode := range []string{"require", "verify-ca", "verify-full"} {
		assert.Contains(t, connect(t, login("localhost", mode, "")), "server refused TLS", mode)
	}

	right, rightCA := authority(t)
	other, wrongCA := authority(t)
	install(t, dir, map[string][]byte{"server.crt": right.CertPEM, "server.key": right.KeyPEM})
	require.NoError(t, server.Restart(t.Context()))
	markedCA := file(t, "\uFEFF"+strings.ReplaceAll(string(right.CAPEM), "\n", "\r\n"))

	const encrypted, untrusted = "tls Journal", "unknown authority"
	for _, c := range []struct{ host, mode, ca, want string }{
		{"localhost", "disable", "", "plain Journal"},
		{"localhost", "", "", encrypted},
		{"localhost", "require", "", encrypted},
		{"localhost", "require", wrongCA, untrusted},
		{"other.test", "verify-ca", rightCA, encrypted},
		{"localhost", "verify-ca", wrongCA, untrusted},
		{"localhost", "verify-full", rightCA, encrypted},
		{"localhost", "verify-full", wrongCA, untrusted},
		{"localhost", "verify-full", "", untrusted},
		{"other.test", "verify-full", rightCA, "not other.test"},
		{"localhost", "", wrongCA, untrusted},
		{"other.test", "require", rightCA, encrypted},
		{"localhost", "verify-full", markedCA, encrypted},
	} {
		assert.Contains(t, connect(t, login(c.host, c.mode, c.ca)), c.want, c)
	}

	t.Run("a new authority needs no restart", func(t *testing.T) {
		caFile := save(t, filepath.Join(dir, "rotated.pem"), string(other.CAPEM))
		pool := openPool(t, login("localhost", "verify-full", caFile))
		require.ErrorContains(t, pool.Ping(t.Context()), untrusted)
		for _, text := range []string{string(right.CAPEM), ""} {
			save(t, caFile, text)
			assert.Equal(t, "ann", userOfNewConnection(t, pool))
		}
	})

	wrong := login("localhost", "require", "")
	wrong.Password = "hush"
	failure := connect(t, wrong)
	assert.Contains(t, failure, "28P01")
	assert.NotContains(t, failure, "hush")

	closed, err := localstack.FreePort()
	require.NoError(t, err)
	secondHost := fmt.Sprintf(`Host=%s,%s;Database=postgres;Username=ann;Password='p@ss/ w;"''\';Root Certificate=%s;Channel Binding=Require;Require Auth=ScramSHA256`,
		localstack.Addr(closed), server.Addr(), rightCA)
	assert.Equal(t, "tls public", connect(t, Settings{ConnectionString: setting.Secret(secondHost)}))
}

// connect returns the transport and schema that the server sees, or the failure. Every host name
// leads to loopback.
func connect(t *testing.T, s Settings) string {
	t.Helper()
	config, err := s.MigrationConfig(t.Context())
	require.NoError(t, err)
	config.ConnectTimeout = 0 // the machine may be slow
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{"127.0.0.1"}, nil }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		return err.Error()
	}
	var seen string
	require.NoError(t, conn.QueryRow(t.Context(), `
		SELECT CASE WHEN ssl THEN 'tls ' ELSE 'plain ' END || current_schema()
		FROM pg_stat_ssl WHERE pid = pg_backend_pid()`).Scan(&seen))
	require.NoError(t, conn.Close(t.Context()))
	return seen
}

func authority(t *testing.T) (bundle *certs.Bundle, caFile string) {
	t.Helper()
	bundle, err := certs.New()
	require.NoError(t, err)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, bundle.CAPEM, 0o600))
	return bundle, caFile
}

// install puts files in the data directory of the cluster under dir, as its owner's.
func install(t *testing.T, dir string, files map[string][]byte) {
	t.Helper()
	markers, err := filepath.Glob(filepath.Join(dir, "*", "data", "PG_VERSION"))
	require.NoError(t, err)
	require.Len(t, markers, 1)
	var owner syscall.Stat_t
	require.NoError(t, syscall.Stat(markers[0], &owner))
	for name, content := range files {
		path := filepath.Join(filepath.Dir(markers[0]), name)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		require.NoError(t, os.Chown(path, int(owner.Uid), int(owner.Gid)))
	}
}
