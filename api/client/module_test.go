package client_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/api"
)

// exampleModule makes the example the main package of a team's own module,
// which can import nothing of Waybill's that is internal.
func exampleModule(t *testing.T) (dir string) {
	const module = "github.com/waybill-go/waybill"
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir = t.TempDir()
	copyFile := func(from, to string, replacements ...string) {
		text, err := os.ReadFile(filepath.Join(checkout, from))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, to), []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o600))
	}
	copyFile("api/client/example_test.go", "main.go", "package client_test", "package main", "func Example()", "func main()")
	// With Waybill's own requirements, the build needs nothing that is not in the module cache.
	copyFile("go.sum", "go.sum")
	copyFile("go.mod", "go.mod", "module "+module, "module example.com/mend")
	goCommand(t, dir, "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	return dir
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off"), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &stderr)
	return string(out)
}

func TestAnotherModuleResendsWhatTimedOut(t *testing.T) {
	o := start(t)
	o.send("slow", "timeout", api.StateFailed)
	o.send("wrong", "bad", api.StateFailed)
	o.awaitFailed(2)
	o.mended.Store(true)
	t.Setenv("WAYBILL_URL", o.url)
	t.Setenv("WAYBILL_TOKEN", token)
	assert.Equal(t, "1 completed, 0 failed again, 0 left\n", goCommand(t, exampleModule(t), "run", "."))
	payload, _ := o.handled.Load("slow")
	assert.Equal(t, "timeout", payload)
	assert.EqualValues(t, 1, call(o.Message(t.Context(), "", "wrong")).ok(t).Attempt)
}

func TestItLinksNoDriver(t *testing.T) {
	for _, path := range strings.Fields(goCommand(t, ".", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".")) {
		assert.Regexp(t, `/waybill/(api|api/client|contract|internal/httpconn)$|^github.com/(google/uuid|tidwall/\w+)$`, path)
	}
}
