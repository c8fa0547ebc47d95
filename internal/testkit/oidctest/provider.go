// Package oidctest runs an OpenID Connect provider on loopback, for tests.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/auth"
)

// Claims are a token's claims, as JSON has them.
type Claims map[string]any

// Provider serves discovery, one signing key and the code flow.
type Provider struct {
	URL string
	// Down makes it answer 503.
	Down atomic.Bool
	// User has the claims of whoever signs in with a browser. Nil refuses them.
	User atomic.Pointer[Claims]
	// AccessToken is what a sign-in gets beside its ID token. Nil gives an opaque one.
	AccessToken atomic.Pointer[string]
	// UserInfo is the answer to that token. Nil answers 500.
	UserInfo atomic.Pointer[Claims]
	// ClientSecret, if set, is the only one that is accepted.
	ClientSecret atomic.Pointer[string]

	t   *testing.T
	key atomic.Pointer[ecdsa.PrivateKey]
	// codes maps a code that has not been exchanged to the query that asked for it.
	codes sync.Map
}

// Start runs a provider until the test ends.
func Start(t *testing.T) *Provider {
	p := &Provider{t: t}
	p.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if p.serveSignIn(w, r) {
			return
		}
		s := oidctest.Server{
			Algorithms: []string{oidc.ES256},
			PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Load().Public(), KeyID: "key", Algorithm: oidc.ES256}},
		}
		s.SetIssuer("http://" + r.Host)
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Rotate replaces the signing key.
func (p *Provider) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(p.t, err)
	p.key.Store(key)
}

// Settings accept the provider's tokens, and give these roles.
func (p *Provider) Settings(roles string) auth.OIDCSettings {
	return auth.OIDCSettings{Issuer: p.URL, Audience: "waybill", Roles: roles}
}

// Token signs a good token for the subject u1, with the claims added or replaced.
func (p *Provider) Token(claims Claims) string {
	all := Claims{"iss": p.URL, "aud": "waybill", "sub": "u1", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	data, err := json.Marshal(all)
	require.NoError(p.t, err)
	return oidctest.SignIDToken(p.key.Load(), "key", oidc.ES256, string(data))
}
