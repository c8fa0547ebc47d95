package redact

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
)

// Credentials returns the secrets of a request: the values of its credential-like headers, but
// for the exempt ones, and what [contract.MaskEndpoint] hides of its URL.
func Credentials(request *http.Request, exempt ...string) (secrets []string) {
	for name, values := range request.Header {
		isExempt := slices.ContainsFunc(exempt, func(other string) bool { return strings.EqualFold(name, other) })
		if isExempt || !contract.CredentialName(name) {
			continue
		}
		for _, value := range values {
			secrets = append(secrets, inHeader(name, value)...)
		}
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		secrets = append(secrets, user.Username(), password)
	}
	for parameter := range strings.SplitSeq(request.URL.RawQuery, "&") {
		if query := "?" + parameter; contract.MaskEndpoint(query) != query {
			_, value, _ := strings.Cut(parameter, "=")
			decoded, _ := url.QueryUnescape(value) // a malformed one is masked as it stands
			secrets = append(secrets, value, decoded)
		}
	}
	return secrets
}

// inHeader leaves out a scheme such as Bearer and the names of cookies, which answers have for other reasons.
func inHeader(name, value string) (secrets []string) {
	scheme, credential, hasScheme := strings.Cut(strings.TrimSpace(value), " ")
	name = strings.ToLower(name)
	switch {
	case name == "cookie":
		for cookie := range strings.SplitSeq(value, ";") {
			_, content, _ := strings.Cut(cookie, "=")
			secrets = append(secrets, content)
		}
		return secrets
	case !hasScheme || !strings.HasSuffix(name, "authorization"):
		return []string{value}
	case strings.EqualFold(scheme, "Basic"):
		decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(credential))
		user, password, _ := strings.Cut(string(decoded), ":")
		return []string{credential, user, password} // an API key often goes as the user
	}
	return []string{credential}
}
