//go:build install

package install

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// dev is a running `waybill dev`.
type dev struct {
	t   *testing.T
	log string
}

func startDev(t *testing.T, binary, dir string, environ []string, args ...string) dev {
	// Postgres may run as another user, who cannot enter a t.TempDir.
	data, err := os.MkdirTemp("", "waybill-install-")
	require.NoError(t, err)
	d := dev{t, filepath.Join(t.TempDir(), "dev.log")}
	cmd := exec.Command(binary, append([]string{"dev", "--port=0", "--data=" + data}, args...)...)
	cmd.Dir, cmd.Env = dir, environ
	process, err := localstack.StartProcess(cmd, d.log, syscall.SIGTERM)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, process.Stop(syscall.SIGINT))
		assert.True(t, cmd.ProcessState.Success(), "exit status")
		assert.NoError(t, os.RemoveAll(data))
		if t.Failed() {
			t.Log(d.output())
		}
	})
	return d
}

func (d dev) output() string {
	text, err := os.ReadFile(d.log)
	require.NoError(d.t, err)
	return string(text)
}

// expect waits for a pattern to be printed, and returns its groups.
func (d dev) expect(pattern string) (groups []string) {
	d.t.Helper()
	wanted := regexp.MustCompile(pattern)
	testenv.Eventually(d.t, pattern, func() bool {
		groups = wanted.FindStringSubmatch(d.output())
		return groups != nil
	})
	return groups
}

// requireMainJob sees a sample message fail, resends it as the output says, and sees it complete.
func requireMainJob(t *testing.T, binary string) {
	d := startDev(t, binary, t.TempDir(), os.Environ())
	resend := d.expect(`Authorization: (Bearer \w+)\W+(http://127\.0\.0\.1:\d+/admin/messages/([^/]+)/resend)`)
	d.expect(resend[3] + ` +1 +DLQ`)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, resend[2], nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", resend[1])
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusAccepted, response.StatusCode)
	d.expect(resend[3] + ` +2 +COMPLETED`)
}
