package auth

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
)

var (
	// errUnknownToken means that a credential is no token of ours or of the provider's.
	errUnknownToken = errors.New("the token is not known")
	// ErrProviderDown means that a token could not be checked, and may well be good.
	ErrProviderDown = errors.New("the OIDC provider cannot be used")
)

// Authenticator is safe for concurrent use, and runs nothing in the background.
type Authenticator struct {
	tokenStore *tokenStore
	// provider is nil without OIDC.
	provider *provider
}

// NewAuthenticator does not call the provider, so one that is down stops nothing
// but its own tokens.
func NewAuthenticator(settings Settings, log *slog.Logger) (*Authenticator, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	var problems setting.Problems
	a := &Authenticator{tokenStore: openTokens(settings, log, &problems)}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	if settings.OIDC.Issuer == "" {
		return a, nil
	}
	rules, err := parseRules(settings.OIDC.Roles)
	a.provider = newProvider(settings.OIDC, rules)
	return a, err
}

// Authenticate returns the holder of a named token or of an OIDC token, who may
// have no grants. An error never quotes the token. Unless it wraps
// [ErrProviderDown], it is fit to show to the caller.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (Principal, error) {
	if token == "" {
		return Principal{}, errUnknownToken
	}
	if p, ok := a.tokenStore.find(token); ok {
		return p, nil
	}
	if a.provider == nil || strings.Count(token, ".") != 2 {
		return Principal{}, errUnknownToken
	}
	h, err := a.provider.verify(ctx, token, "")
	if err != nil {
		return Principal{}, err
	}
	return h.principal(a.provider.rules), nil
}
