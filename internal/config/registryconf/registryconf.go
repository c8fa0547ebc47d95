// Package registryconf has the settings of a schema registry, for programs that may not link package registry.
package registryconf

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	varURL         = "WAYBILL_SCHEMA_REGISTRY_URL"
	varUsername    = "WAYBILL_SCHEMA_REGISTRY_USERNAME"
	varPassword    = "WAYBILL_SCHEMA_REGISTRY_PASSWORD"
	varToken       = "WAYBILL_SCHEMA_REGISTRY_TOKEN"
	varCA          = "WAYBILL_SCHEMA_REGISTRY_CA_FILE"
	varCertificate = "WAYBILL_SCHEMA_REGISTRY_CERTIFICATE_FILE"
	varKey         = "WAYBILL_SCHEMA_REGISTRY_KEY_FILE"
	varTimeout     = "WAYBILL_SCHEMA_REGISTRY_TIMEOUT"

	defaultTimeout = 10 * time.Second
)

// Settings say how to reach a schema registry. A zero field has its default. Files are read again for
// each request, so a credential can be replaced while the program runs.
type Settings struct {
	// URL is the registry's, or those of its servers separated by commas.
	URL string `env:"WAYBILL_SCHEMA_REGISTRY_URL"`

	// Username and Password are a basic login, such as an API key and its secret.
	Username     string         `env:"WAYBILL_SCHEMA_REGISTRY_USERNAME"`
	UsernameFile string         `env:"WAYBILL_SCHEMA_REGISTRY_USERNAME_FILE"`
	Password     setting.Secret `env:"WAYBILL_SCHEMA_REGISTRY_PASSWORD" setting:"verbatim"`
	PasswordFile string         `env:"WAYBILL_SCHEMA_REGISTRY_PASSWORD_FILE"`
	// Token is a bearer token, in place of a basic login.
	Token     setting.Secret `env:"WAYBILL_SCHEMA_REGISTRY_TOKEN"`
	TokenFile string         `env:"WAYBILL_SCHEMA_REGISTRY_TOKEN_FILE"`

	// CAFile is a PEM file of the authorities to trust. The default is the system's.
	CAFile string `env:"WAYBILL_SCHEMA_REGISTRY_CA_FILE"`
	// CertificateFile is a PEM file with the client's certificate, followed by any intermediate ones.
	CertificateFile string `env:"WAYBILL_SCHEMA_REGISTRY_CERTIFICATE_FILE"`
	// KeyFile is a PEM file with its key. The default is the certificate's file.
	KeyFile string `env:"WAYBILL_SCHEMA_REGISTRY_KEY_FILE"`

	// Timeout limits each request. The default is 10 seconds.
	Timeout time.Duration `env:"WAYBILL_SCHEMA_REGISTRY_TIMEOUT" min:"1ms"`
}

// IsSet reports whether there is a registry.
func (s Settings) IsSet() bool { return strings.TrimSpace(s.URL) != "" }

// Open is nil unless the program imports package registry, which sets it. It connects to nothing.
var Open func(Settings) (format.Format, error)

// Validate reports every bad setting as [setting.Problems]. It reads the files that they name.
func (s Settings) Validate() error {
	_, _, err := s.Client()
	return err
}

// Client returns the servers' URLs, and an HTTP client that logs in to them. It connects to nothing.
func (s Settings) Client() ([]string, *http.Client, error) {
	var problems setting.Problems
	urls := s.urls(&problems)
	if s.Timeout < 0 {
		problems.Add(varTimeout, "must be at least 1ms")
	}
	client := &http.Client{
		Transport: s.login(&problems, s.transport(&problems)),
		Timeout:   cmp.Or(s.Timeout, defaultTimeout),
		// The login must not follow a redirect to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return urls, client, problems.Err()
}

func (s Settings) urls(problems *setting.Problems) (urls []string) {
	for text := range strings.SplitSeq(s.URL, ",") {
		text = strings.TrimSpace(text)
		switch parsed, err := url.Parse(text); {
		case text == "":
		case strings.Contains(text, "@"):
			problems.Addf(varURL, "has a login in it: give that as %s and %s", varUsername, varPassword)
		case err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
			problems.Add(varURL, "must be a URL that starts with https:// or http://")
		case parsed.RawQuery != "" || parsed.Fragment != "":
			problems.Add(varURL, "must have nothing after its path")
		case parsed.Scheme == "http" && s.CAFile+s.CertificateFile != "":
			problems.Addf(varURL, "must start with https://, since %s or %s is set", varCA, varCertificate)
		default:
			urls = append(urls, parsed.String())
		}
	}
	if len(urls) == 0 && len(*problems) == 0 && s != (Settings{Timeout: s.Timeout}) {
		problems.Add(varURL, "is required with the registry's other settings")
	}
	return urls
}
