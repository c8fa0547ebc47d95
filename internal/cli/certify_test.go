package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func executeCertify(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetArgs(append([]string{"certify"}, args...))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestCertifyFailsAnAdapterThatExits(t *testing.T) {
	junit := filepath.Join(t.TempDir(), "certify.xml")
	out, err := executeCertify(t, "--profile", " Waybill", "--run", "jrn-6", "--junit", junit, "--", "sh", "-c", "echo no licence; exit 3")
	require.EqualError(t, err, "1 of 1 scenarios failed")
	assert.Contains(t, out, "FAIL journal/older-attempt")
	assert.Contains(t, out, "| no licence")
	xml, err := os.ReadFile(junit)
	require.NoError(t, err)
	assert.Contains(t, string(xml), `tests="1" failures="1"`)
}

func TestCertifyNamesBadArguments(t *testing.T) {
	for args, cause := range map[string]string{
		"":                                     "no command",
		"--sample a.json b.json -- sh":         `unexpected "b.json"`,
		"--sample missing.json -- sh":          "missing.json",
		"--run ( -- sh":                        "--run",
		"--junit no/such/folder.xml -- sh":     "--junit",
		"--postgres Host=h;Password=pw -- sh":  "must be given as postgres://",
		"--env APP_KAFKA_DLQ_TOPIC=real -- sh": "APP_KAFKA_DLQ_TOPIC cannot be set",
	} {
		_, err := executeCertify(t, strings.Fields(args)...)
		assert.ErrorContains(t, err, cause, args)
	}
}
