//go:build unix

package setting_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
)

func TestAPipeIsRefusedAndNotWaitedFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	var problems setting.Problems
	setting.SecretVariable{Name: "KEY", File: path}.Open(&problems)
	require.ErrorContains(t, problems.Err(), "KEY_FILE names a pipe")
}
