package admin

import (
	"strings"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/internal/config/setting"
)

// AuthMode says which routes need credentials.
type AuthMode string

const (
	// AuthRequired lets no route answer without credentials. It is the default.
	AuthRequired AuthMode = "required"
	// AuthNone opens the contract's resend route, and only that, for a platform
	// that guards the path itself.
	AuthNone AuthMode = "none"
)

// OIDCSettings accept the bearer tokens of one OpenID Connect provider.
type OIDCSettings = auth.OIDCSettings

// Settings say who may use the API. The zero value lets nobody in.
// docs/access.md describes them.
type Settings struct {
	// Token is a bearer token with full rights.
	Token setting.Secret `env:"WAYBILL_ADMIN_TOKEN"`
	// TokenFile names a file that holds it instead. Changes to it need no restart.
	TokenFile string `env:"WAYBILL_ADMIN_TOKEN_FILE"`
	// Tokens has lines of the form NAME TOKEN ROLE:INTEGRATION...
	Tokens setting.Secret `env:"WAYBILL_ADMIN_TOKENS"`
	// TokensFile names a file of such lines. Changes to it need no restart.
	TokensFile string `env:"WAYBILL_ADMIN_TOKENS_FILE"`
	OIDC       OIDCSettings
	Auth       AuthMode `env:"WAYBILL_ADMIN_AUTH"`
}

// Validate reports every bad setting, and normalises the others.
func (s *Settings) Validate() error {
	var problems setting.Problems
	s.Auth = setting.Choice(&problems, "WAYBILL_ADMIN_AUTH", s.Auth, AuthRequired, AuthNone)
	s.Token = setting.Secret(strings.TrimSpace(s.Token.Reveal()))
	problems.Merge(s.credentials().Validate())
	return problems.Err()
}

func (s *Settings) credentials() *auth.Settings {
	return &auth.Settings{Token: s.Token, TokenFile: s.TokenFile, Tokens: s.Tokens, TokensFile: s.TokensFile, OIDC: s.OIDC}
}
