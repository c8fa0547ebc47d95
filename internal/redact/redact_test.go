package redact_test

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/redact"
)

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func TestAnEchoIsMaskedHoweverItIsEscaped(t *testing.T) {
	echoes := map[string]func(string) string{
		"plain": strings.Clone, "JSON": inJSON, "HTML": html.EscapeString, "query": url.QueryEscape, "path": url.PathEscape,
		"JSON in JSON": func(s string) string { return inJSON(inJSON(s)) },
		"PHP and .NET": func(s string) string {
			return strings.NewReplacer("/", `\/`, "+", `\u002B`, "ü", `\u00fc`).Replace(inJSON(s))
		},
	}
	for _, secret := range []string{"s3cr", `a/b+c=<d>&"e f\g`, "grüß/ü", "50%25+off", "eyJhbGciOi.J9/eyJzdWIi+Oi=="} {
		for name, echo := range echoes {
			if strings.Contains(secret, "%") && name == "PHP and .NET" {
				continue // it takes one layer of escapes to be of one kind
			}
			assert.Equal(t, "bad token [xxxxxx].", redact.Start("bad token ["+echo(secret)+"].", 4096, []string{secret}), "%s: %s", name, secret)
		}
	}
}

func TestAPartOfASecretIsMasked(t *testing.T) {
	secrets := []string{"sk_live_0123456789abcdef", "", "1"}
	assert.Equal(t, "key xxxxxx... is wrong, line 1", redact.Start("key sk_live_0123... is wrong, line 1", 4096, secrets))
	assert.Equal(t, "key xxxxxx", redact.Start("key "+secrets[0], 6, secrets))
}

func TestCredentialsOfARequest(t *testing.T) {
	request, err := http.NewRequest(http.MethodGet, "http://name:in-url@127.0.0.1/orders?api_key=a%2Fb&page=1234", nil)
	require.NoError(t, err)
	request.SetBasicAuth("user", "password")
	request.Header.Set("Proxy-Authorization", "Bearer token")
	request.Header.Set("X-Api-Key", "two words")
	request.Header.Set("Cookie", "a=first; b=second")
	request.Header.Set("X-Record-Key", "exempt")
	request.Header.Set("Accept", "text/plain")
	assert.ElementsMatch(t, []string{"name", "in-url", "a%2Fb", "a/b", "dXNlcjpwYXNzd29yZA==", "user", "password", "token", "two words", "first", "second"},
		redact.Credentials(request, "x-record-key"))
}
