package auth

import (
	"context"
	"errors"
	"log/slog"
	"strings"
)

var (
	// ErrUnknownToken means that a credential is no token of ours or of the provider's.
	ErrUnknownToken = errors.New("the token is not known")
	// ErrProviderDown means that a token could not be checked, and may well be good.
	ErrProviderDown = errors.New("the OIDC provider cannot be used")
)

// Authenticator is safe for concurrent use, and runs nothing in the background.
type Authenticator struct {
	keyring *keyring
	// provider is nil without OIDC.
	provider *provider
}

// NewAuthenticator does not call the provider, so one that is down stops nothing
// but its own tokens.
func NewAuthenticator(settings Settings, log *slog.Logger) (*Authenticator, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	a := &Authenticator{keyring: &keyring{settings: settings, log: log}}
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
		return Principal{}, ErrUnknownToken
	}
	if p, ok := a.keyring.find(token); ok {
		return p, nil
	}
	if a.provider == nil || strings.Count(token, ".") != 2 {
		return Principal{}, ErrUnknownToken
	}
	return a.provider.authenticate(ctx, token, "")
}
