package pgserver_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
)

func start(t *testing.T, cfg pgserver.Config) *pgserver.Server {
	t.Helper()
	s, err := pgserver.Start(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	var answer string
	require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&answer))
	return answer
}

func TestDataSurvivesCrashAndReuse(t *testing.T) {
	t.Parallel()
	closed := t.TempDir() // as root, the server's user cannot pass through this
	require.NoError(t, os.Chmod(closed, 0o700))
	cfg := pgserver.Config{Dir: filepath.Join(closed, "my data"), Fast: true, Settings: map[string]string{"work_mem": "7MB"}}
	s := start(t, cfg)
	require.Equal(t, "7MB", query(t, s.URL("postgres"), "SHOW work_mem"))
	require.Equal(t, "off", query(t, s.URL("postgres"), "SHOW fsync"))
	require.NoError(t, s.EnsureDatabase(t.Context(), "kept"))
	url := s.URL("kept")

	_, err := pgx.Connect(t.Context(), strings.Replace(url, s.Password(), "wrong", 1))
	require.ErrorContains(t, err, "password authentication failed")
	_, err = pgserver.Start(t.Context(), cfg)
	require.ErrorContains(t, err, "postmaster.pid", "a folder in use")
	_, err = pgserver.Start(t.Context(), pgserver.Config{Dir: cfg.Dir, Port: s.Port()})
	require.ErrorContains(t, err, "is not available", "a port in use")

	require.NoError(t, s.Crash())
	require.NoError(t, s.Restart(t.Context()))
	require.Equal(t, "kept", query(t, url, "SELECT current_database()"))
	log, err := os.ReadFile(filepath.Join(cfg.Dir, "postgres.log"))
	require.NoError(t, err)
	require.Contains(t, string(log), "automatic recovery in progress")
	require.NoError(t, s.Close())

	s = start(t, pgserver.Config{Dir: cfg.Dir, Port: s.Port()})
	require.NoError(t, s.EnsureDatabase(t.Context(), "kept"))
	require.Equal(t, "on", query(t, url, "SHOW fsync"))
}

func TestBadBinariesAreNamed(t *testing.T) {
	t.Setenv("WAYBILL_PG_BIN", t.TempDir())
	_, err := pgserver.Start(t.Context(), pgserver.Config{})
	require.ErrorContains(t, err, "WAYBILL_PG_BIN")
}
