package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Client is how a web application is registered at the provider.
type Client struct {
	ID string
	// Secret gives "" for a public client.
	Secret      *setting.Source
	RedirectURL string
	// Scopes are asked for beside openid.
	Scopes []string
}

// SignIn is the authorization code flow with PKCE. It keeps nothing between the
// two halves, so each may run on another replica.
type SignIn struct {
	client   Client
	provider *provider
}

// NewSignIn gives the settings' roles to those who sign in to the client.
func NewSignIn(settings OIDCSettings, client Client) (*SignIn, error) {
	rules, err := parseRules(settings.Roles)
	settings.Audience = client.ID
	return &SignIn{client, newProvider(settings, rules)}, err
}

// Flow is the secrets of one sign-in. The caller keeps it for the browser, and
// checks State when that returns.
type Flow struct{ State, Nonce, Verifier string }

// NewFlow returns a Flow with new random values.
func NewFlow() Flow { return Flow{rand.Text(), rand.Text(), oauth2.GenerateVerifier()} }

func (s *SignIn) config(ctx context.Context) (*oauth2.Config, error) {
	known, err := s.provider.discover(ctx)
	if err != nil {
		return nil, err
	}
	scopes := append([]string{oidc.ScopeOpenID}, s.client.Scopes...)
	slices.Sort(scopes)
	return &oauth2.Config{
		ClientID: s.client.ID, ClientSecret: s.client.Secret.Current().Reveal(), RedirectURL: s.client.RedirectURL,
		Endpoint: known.found.Endpoint(), Scopes: slices.Compact(scopes),
	}, nil
}

// URL is where the browser goes to sign in.
func (s *SignIn) URL(ctx context.Context, flow Flow) (string, error) {
	config, err := s.config(ctx)
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// Finish exchanges the code that the browser came back with. Its errors are like
// those of [Authenticator.Authenticate].
func (s *SignIn) Finish(ctx context.Context, flow Flow, code string) (Principal, error) {
	config, err := s.config(ctx)
	if err != nil {
		return Principal{}, err
	}
	// This request is not rate limited. Each sign-in needs its own, so anonymous callers could use up
	// a shared limit and lock everyone out.
	unlimited := &http.Client{Timeout: providerTimeout, Transport: s.provider.transport}
	ctx = oidc.ClientContext(ctx, unlimited)
	token, err := config.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response.StatusCode < 500 {
		return Principal{}, fmt.Errorf("the provider refused the code (%.100s)", cmp.Or(refused.ErrorCode, refused.Response.Status))
	}
	if err != nil {
		return Principal{}, fmt.Errorf("%w: %w", ErrProviderDown, err)
	}
	raw, ok := token.Extra("id_token").(string)
	if !ok {
		return Principal{}, errors.New("the provider sent no ID token")
	}
	h, err := s.provider.verify(ctx, raw, flow.Nonce)
	if err != nil {
		return Principal{}, err
	}
	s.complete(ctx, h, token)
	return h.principal(s.provider.rules), nil
}
