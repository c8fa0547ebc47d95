package auth

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Settings list the credentials that are accepted. docs/access.md describes them.
type Settings struct {
	// Token has every right on every integration. The file TokenFile may hold it instead.
	Token     setting.Secret
	TokenFile string
	// Tokens has entries of the form NAME TOKEN GRANT..., and so has the file TokensFile.
	Tokens     setting.Secret
	TokensFile string
	OIDC       OIDCSettings
}

// OIDCSettings accept the tokens of one OpenID Connect provider. The zero value accepts none.
type OIDCSettings struct {
	// Issuer is exactly the iss of the provider's tokens.
	Issuer string `env:"WAYBILL_OIDC_ISSUER"`
	// Audience must be among a token's aud.
	Audience string `env:"WAYBILL_OIDC_AUDIENCE"`
	// Roles has entries of the form CLAIM=VALUE GRANT..., such as "groups=oncall operator:*".
	Roles string `env:"WAYBILL_OIDC_ROLES"`
}

// Configured reports whether any credential could be accepted.
func (s *Settings) Configured() bool { return *s != Settings{} }

// Validate reports every bad setting. It reads the files, but does not
// call the provider.
func (s *Settings) Validate() error {
	var problems setting.Problems
	openTokens(*s, nil, &problems)
	if s.OIDC != (OIDCSettings{}) {
		s.OIDC.validate(&problems)
	}
	return problems.Err()
}

func (s OIDCSettings) validate(problems *setting.Problems) {
	switch issuer, err := url.Parse(s.Issuer); {
	case s.Issuer == "":
		problems.Add("WAYBILL_OIDC_ISSUER", "is required with the other WAYBILL_OIDC_ settings")
	case err != nil || issuer.Host == "" || issuer.User != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())):
		problems.Add("WAYBILL_OIDC_ISSUER", "must be an https:// URL without credentials, since the keys that it serves decide who is let in")
	case strings.Contains(issuer.Path, "/.well-known/"):
		problems.Add("WAYBILL_OIDC_ISSUER", "must be the issuer itself, without /.well-known/openid-configuration")
	}
	if s.Audience == "" {
		problems.Add("WAYBILL_OIDC_AUDIENCE", "is required, or tokens meant for any other application would be accepted")
	}
	rules, err := parseRules(s.Roles)
	problems.Merge(err)
	if err == nil && len(rules) == 0 {
		problems.Add("WAYBILL_OIDC_ROLES", "is required, such as: groups=oncall operator:*")
	}
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host) // the zero address is not loopback
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
