package setting_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

func TestCAFilesAsPeopleSaveThem(t *testing.T) {
	read := func(text string) (*x509.CertPool, error) {
		path := filepath.Join(t.TempDir(), "ca")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return setting.Certificates(path)
	}
	bundle, err := certs.New()
	require.NoError(t, err)
	first, second := string(bundle.CAPEM), string(bundle.CertPEM)
	both := first + second
	want := x509.NewCertPool()
	want.AppendCertsFromPEM([]byte(both))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	require.NoError(t, err)

	for name, text := range map[string]string{
		"byte order mark":      "\ufeff" + both,
		"two such files":       "\ufeff" + first + "\ufeff" + second,
		"UTF-16":               utf16,
		"CRLF":                 strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(both, "\n", "\r"),
		"no final line break":  strings.TrimSpace(first) + strings.TrimSpace(second),
		"indented":             "  " + strings.ReplaceAll(both, "\n", "\n  "),
		"on one line":          strings.ReplaceAll(both, "\n", " "),
		"a JSON string":        `"` + strings.ReplaceAll(both, "\n", `\n`) + `"`,
		"with keytool's notes": "Alias name: ca\n\n" + first + "\n****\nAlias name: next\n" + second,
	} {
		got, err := read(text)
		require.NoError(t, err, name)
		assert.True(t, want.Equal(got), name)
	}

	der, _ := pem.Decode(bundle.CAPEM)
	for cause, text := range map[string]string{
		"is empty":             "\n",
		"DER form":             string(der.Bytes),
		"JKS store":            "\xfe\xed\xfe\xed\x00\x00\x00\x02",
		"in base64":            base64.StdEncoding.EncodeToString(bundle.CAPEM),
		"cut short":            first[:200],
		"BEGIN PRIVATE KEY":    string(bundle.KeyPEM),
		"it has no -----BEGIN": "<html>Not found</html>",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, cause)
	}
}
