package cli

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/console"
)

// secretField matches a field of type Secret that a variable sets, and gives the variable.
var secretField = regexp.MustCompile("(?m)^\\s*\\w+\\s+(?:\\w+\\.)?Secret\\s+`env:\"(\\w+)")

// secretVariables returns every secret's variable in the repository, and fails for one that has no
// _FILE form beside it.
func secretVariables(t *testing.T) (names []string) {
	repository := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(repository, path)
		for _, match := range secretField.FindAllStringSubmatch(string(source), -1) {
			names = append(names, match[1])
			assert.True(t, strings.Contains(string(source), `env:"`+match[1]+`_FILE"`), "%s: %s has no _FILE form", path, match[1])
		}
		return err
	}))
	require.Subset(t, names, []string{"POSTGRES_PASSWORD", "WAYBILL_TOKEN", "WAYBILL_ENCRYPTION_KEYS"})
	return names
}

func TestEverySecretCanComeFromAFile(t *testing.T) {
	const kafka = "BASIS_MESSAGE_STORE_KAFKA_"
	// What makes the variables with a prefix count.
	needs := map[string][]string{
		kafka + "SASL_":            {kafka + "SECURITY_PROTOCOL=SASL_SSL"},
		kafka + "SASL_OAUTHBEARER": {kafka + "SASL_MECHANISM=OAUTHBEARER"},
		kafka + "SASL_OAUTHBEARER_CLIENT": {
			kafka + "SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL=https://127.0.0.1/token", kafka + "SASL_OAUTHBEARER_CLIENT_ID=orders",
		},
		kafka + "SSL_":         {kafka + "SECURITY_PROTOCOL=SSL"},
		kafka + "SSL_KEY_":     {kafka + "SSL_CERTIFICATE_LOCATION=user.crt"},
		kafka + "SSL_KEYSTORE": {kafka + "SSL_KEYSTORE_LOCATION=user.p12"},
	}
	for _, name := range secretVariables(t) {
		// A secret in the wrong variable is the usual way to name a file that is not there.
		file := name + setting.FileSuffix
		environ := []string{file + "=hush"}
		for prefix, variables := range needs {
			if strings.HasPrefix(name, prefix) {
				environ = append(environ, variables...)
			}
		}
		assert.Empty(t, setting.Unknown[runSettings](environ))

		var err error
		switch {
		case slices.Contains(setting.Names[runSettings](), name):
			err = setting.Parse(new(runSettings), environ)
		case slices.Contains(setting.Names[console.Settings](), name):
			err = setting.Parse(new(console.Settings), environ)
		default:
			assert.Equal(t, "WAYBILL_TOKEN", name, "only this one is left to the tests of package operate")
			continue
		}
		require.ErrorContains(t, err, file+" cannot be read: no such file")
		assert.NotContains(t, err.Error(), "hush")
	}
}
