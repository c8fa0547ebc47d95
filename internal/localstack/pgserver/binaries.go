package pgserver

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"

	"github.com/waybill-go/waybill/internal/localstack"
)

const (
	binVariable = "WAYBILL_PG_BIN"
	oldestMajor = 15

	downloadMajor   = 18
	downloadVersion = embeddedpostgres.V18
)

// installPatterns are where Debian, Red Hat and Homebrew keep the server's
// programs off the PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
}

// findBinaries returns a folder with initdb and postgres. major is the version
// that wrote the cluster, or zero if any supported version will do.
func findBinaries(ctx context.Context, major int) (string, error) {
	if dir := os.Getenv(binVariable); dir != "" {
		dir, err := filepath.Abs(dir)
		if err == nil {
			err = checkBinaries(ctx, dir, major)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", binVariable, err)
		}
		return dir, nil
	}
	for _, dir := range installed() {
		if checkBinaries(ctx, dir, major) == nil {
			return dir, nil
		}
	}
	if major != 0 && major != downloadMajor {
		return "", fmt.Errorf("the data was written by PostgreSQL %d, which is not installed: install it, set %s, or remove the data", major, binVariable)
	}
	dir, err := download(ctx)
	if err != nil {
		return "", fmt.Errorf("found no PostgreSQL %d or newer (install one, or set %s), and the download failed: %w", oldestMajor, binVariable, err)
	}
	return dir, nil
}

// installed lists the folders worth trying: the PATH's, then the newest first.
func installed() []string {
	var dirs []string
	if path, err := exec.LookPath("postgres"); err == nil {
		dirs = append(dirs, filepath.Dir(path))
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	return dirs
}

// checkBinaries runs the server as the user who will have to, since root's
// PATH may hold one that only root can reach.
func checkBinaries(ctx context.Context, dir string, major int) error {
	if _, err := exec.LookPath(filepath.Join(dir, "initdb")); err != nil {
		return err
	}
	owner, err := clusterOwner("")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version")
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("run postgres as an unprivileged user: %w", err)
	}
	var found int
	if _, err := fmt.Sscanf(string(out), "postgres (PostgreSQL) %d", &found); err != nil {
		return fmt.Errorf("read the version in %q: %w", out, err)
	}
	switch {
	case found < oldestMajor:
		return fmt.Errorf("%s has PostgreSQL %d; %d or newer is needed", dir, found, oldestMajor)
	case major != 0 && found != major:
		return fmt.Errorf("%s has PostgreSQL %d, but the data was written by %d", dir, found, major)
	}
	return nil
}

// download fetches the binaries into the cache unless they are there.
func download(ctx context.Context) (string, error) {
	cache := "/var/cache" // root's own cache is closed to the server's user
	if os.Geteuid() != 0 {
		var err error
		cache, err = os.UserCacheDir()
		if err != nil {
			return "", err
		}
	}
	dir := filepath.Join(cache, "waybill", "postgres-"+string(downloadVersion))
	err := localstack.BuildOnce(dir, func(staging string) error { return unpack(ctx, staging) })
	return filepath.Join(dir, "bin"), err
}

// unpack has embedded-postgres download and extract the binaries. That library
// does so only on the way to starting a server of its own, which would outlive
// us. An encoding that initdb refuses stops it right after the extraction.
func unpack(ctx context.Context, dir string) error {
	scratch := filepath.Join(dir, "scratch")
	defer func() { _ = os.RemoveAll(scratch) }()
	server := embeddedpostgres.NewDatabase(embeddedpostgres.DefaultConfig().
		Version(downloadVersion).
		BinariesPath(dir).
		CachePath(filepath.Join(scratch, "archive")).
		RuntimePath(filepath.Join(scratch, "runtime")).
		Port(0).
		Encoding("extract-only").
		Logger(io.Discard))
	stopped := make(chan error, 1)
	go func() { stopped <- server.Start() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case startErr := <-stopped:
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
		if err := checkBinaries(ctx, filepath.Join(dir, "bin"), downloadMajor); err != nil {
			return fmt.Errorf("%w (%w)", startErr, err)
		}
		return nil
	}
}
