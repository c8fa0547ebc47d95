package certify_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract/certify"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// The folders of the adapters under test.
const (
	waybillHandler = "../../examples/certify-handler"
	reference      = "./internal/reference"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// build compiles an adapter, given by its folder, and returns the program's path.
func build(t *testing.T, folder string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "adapter")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, folder).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

// options points the suite at the tests' servers.
func options(t *testing.T, command ...string) certify.Options {
	t.Helper()
	return certify.Options{
		Command: command, Brokers: testenv.Kafka(t).Addrs, PostgresURL: testenv.Database(t).URL, Timeout: testenv.Patience,
	}
}
