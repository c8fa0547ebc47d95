//go:build install

package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/cli/scaffold"
)

func TestANewProjectBuildsAndPassesItsTestsOffline(t *testing.T) {
	run(t, checkout, nil, "go", "list", "-deps", "./adapter/adaptertest", "./cmd/waybill") // fills the module cache
	parent := t.TempDir()
	_, err := scaffold.Project{Name: "order-sync"}.Write(t.Context(), parent)
	require.NoError(t, err)
	dir := filepath.Join(parent, "order-sync")
	offline := append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-buildvcs=false")

	// Both have -race, so that they compile the project once, and use the dependencies that make test compiled.
	assert.Equal(t, 3, strings.Count(run(t, dir, offline, "go", "test", "-race", "-vet=off", "-v", "./..."), "--- PASS"))
	run(t, dir, offline, "go", "build", "-race")
	assert.FileExists(t, filepath.Join(dir, "order-sync"))
	assert.Empty(t, run(t, dir, offline, "gofmt", "-l", "main.go", "handler.go", "handler_test.go"))
	// The stock image is built from the copy, so no package or embedded file may be missing there.
	run(t, filepath.Join(dir, scaffold.CopyDir), offline, "go", "list", "-deps", "./cmd/waybill")
}
