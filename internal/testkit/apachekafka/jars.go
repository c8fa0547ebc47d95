package apachekafka

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/waybill-go/waybill/internal/localstack"
)

//go:embed pom.xml
var brokerPOM []byte

// fetchJars returns the class path of a pom's dependencies. Maven fetches the jars into
// the user's cache once for each version of the pom.
func fetchJars(ctx context.Context, pom []byte) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(pom)
	dir := filepath.Join(cache, "waybill", fmt.Sprintf("kafka-%x", sum[:6]))
	err = localstack.BuildOnce(dir, func(staging string) error {
		if err := os.WriteFile(filepath.Join(staging, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
		cmd := exec.Command("mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=libs")
		cmd.Dir = staging
		return localstack.RunProcess(ctx, cmd, filepath.Join(staging, "maven.log"), syscall.SIGKILL)
	})
	if err != nil {
		return "", fmt.Errorf("fetch the jars, which takes Maven and Java 17 or newer: %w", err)
	}
	return filepath.Join(dir, "libs", "*"), nil
}
