package admin

import (
	"strings"

	"github.com/waybill-go/waybill/internal/setting"
)

// AuthMode says which routes need credentials.
type AuthMode string

const (
	// AuthRequired, the default, lets no route answer without credentials.
	AuthRequired AuthMode = "required"
	// AuthNone opens the contract's resend route, and only that, for a platform
	// that guards the path itself.
	AuthNone AuthMode = "none"
)

// Settings say who may use the API. The zero value lets nobody in.
type Settings struct {
	// Token is a bearer token with full rights.
	Token setting.Secret `env:"WAYBILL_ADMIN_TOKEN"`
	Auth  AuthMode       `env:"WAYBILL_ADMIN_AUTH"`
}

// Validate reports every bad setting, and brings the others into their usual form.
func (s *Settings) Validate() error {
	var problems setting.Problems
	s.Auth = setting.Choice(&problems, "WAYBILL_ADMIN_AUTH", s.Auth, AuthRequired, AuthNone)
	s.Token = setting.Secret(strings.TrimSpace(s.Token.Reveal()))
	if strings.ContainsFunc(s.Token.Reveal(), func(r rune) bool { return r < ' ' || r == 0x7f }) {
		problems.Add("WAYBILL_ADMIN_TOKEN", "has a line break or control character, which no HTTP header can carry")
	}
	return problems.Err()
}
