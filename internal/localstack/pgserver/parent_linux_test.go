package pgserver_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const parentVariable = "PGSERVER_TEST_PARENT_DIR"

// TestMain lets the test binary play a parent that is about to be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(parentVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	s, err := pgserver.Start(context.Background(), pgserver.Config{Dir: dir, Fast: true})
	if err != nil {
		panic(err)
	}
	fmt.Println(s.Port())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestServerEndsWithKilledParent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env, parent.Stderr = append(os.Environ(), parentVariable+"="+dir), os.Stderr
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	out, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	var port int
	_, err = fmt.Fscan(out, &port)
	require.NoError(t, err)
	pidFile := filepath.Join(dir, "cluster", "data", "postmaster.pid")
	require.FileExists(t, pidFile)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	testenv.Eventually(t, "Postgres to end", func() bool {
		_, err := os.Stat(pidFile)
		return os.IsNotExist(err) && localstack.CheckPort(port) == nil
	})
}
