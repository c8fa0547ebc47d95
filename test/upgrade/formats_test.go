//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// format is all that a release leaves in Postgres and Kafka.
type format struct {
	number int
	commit string
}

// formats gets a row for each release that stores something in a new way.
var formats = []format{
	{1, "99b6e37191ad2ad25b8393145871729556cd21ba"},
}

const repository = "../.."

func TestMain(m *testing.M) { testenv.Main(m) }

// version is the programs of one commit.
type version struct {
	name, dir string
}

func (v version) program(name string) string { return filepath.Join(v.dir, name) }

// fromEachFormat runs a test for each format and set-up, on a store that the format's
// own release has migrated.
func fromEachFormat(t *testing.T, setups []setup, test func(w *world, old, today version)) {
	today := build(t, "today", repository)
	for _, f := range formats {
		name := fmt.Sprint("format-", f.number)
		t.Run(name, func(t *testing.T) {
			old := build(t, name, checkOut(t, f))
			for _, s := range setups {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					test(newWorld(t, s, old), old, today)
				})
			}
		})
	}
}

// cached returns a path that stays the same between runs, so that Go's build cache applies.
func cached(t *testing.T, elements ...string) string {
	path, err := filepath.Abs(filepath.Join(repository, ".cache", "upgrade", filepath.Join(elements...)))
	require.NoError(t, err)
	return path
}

// checkOut returns a folder with the format's commit, and today's handler in it.
func checkOut(t *testing.T, f format) string {
	source := cached(t, "source", f.commit)
	require.NoError(t, localstack.BuildOnce(source, func(staging string) error {
		archive := filepath.Join(t.TempDir(), "source.tar")
		if err := execute(repository, "git", "archive", "--output", archive, f.commit); err != nil {
			return fmt.Errorf("format %d is built from commit %s, so the test needs a clone with its history "+
				"(git fetch --unshallow): %w", f.number, f.commit, err)
		}
		return execute(staging, "tar", "-xf", archive)
	}))
	handler := filepath.Join(source, "test", "upgrade")
	require.NoError(t, os.RemoveAll(handler))
	require.NoError(t, os.CopyFS(handler, os.DirFS(".")))
	return source
}

func build(t *testing.T, name, source string) version {
	v := version{name, cached(t, "bin", name)}
	require.NoError(t, execute(source, "go", "build", "-buildvcs=false", "-o", v.dir+"/", "./cmd/waybill", "./test/upgrade/testdata/handler"))
	return v
}

func execute(dir, program string, arguments ...string) error {
	cmd := exec.Command(program, arguments...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
