package auth_test

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
)

func newSignIn(t *testing.T, p *oidctest.Provider, roles string, secret *setting.Source) *auth.SignIn {
	signIn, err := auth.NewSignIn(p.Settings(roles), auth.Client{ID: "console", Secret: secret, RedirectURL: p.URL + "/back"})
	require.NoError(t, err)
	return signIn
}

// authorize returns the code that a browser comes back with.
func authorize(t *testing.T, signIn *auth.SignIn, flow auth.Flow) string {
	link, err := signIn.URL(t.Context(), flow)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link, nil)
	require.NoError(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	back, err := response.Location()
	require.NoError(t, err)
	return back.Query().Get("code")
}

func signInOnce(t *testing.T, signIn *auth.SignIn) (auth.Principal, error) {
	flow := auth.NewFlow()
	return signIn.Finish(t.Context(), flow, authorize(t, signIn, flow))
}

func TestClaimsBeyondTheIDToken(t *testing.T) {
	t.Parallel()
	const roles = `realm_access.roles=ops operator:*; groups=oncall reader:*; email=desk@example.com payloads:*
		scope=admin owner:*; scp=admin owner:*; sub=robot owner:*; cid=console owner:*`
	ops := claims{"roles": []string{"ops"}}
	oncall := []string{"oncall"}
	for name, c := range map[string]struct {
		id, access, info claims
		foreign          bool
		grants, hint     string
	}{
		"Keycloak":      {access: claims{"aud": "account", "azp": "console", "realm_access": ops}, grants: "[operator:*]"},
		"Okta's server": {access: claims{"sub": "robot", "uid": "u1", "cid": "console", "groups": oncall, "scp": []string{"admin"}}, grants: "[reader:*]"},
		"Okta's org": {
			id:     claims{"email": "desk@example.com"},
			info:   claims{"sub": "u1", "groups": oncall, "email": "desk@example.com", "email_verified": true},
			grants: "[payloads:* reader:*]",
		},
		"a scope that the user asked for": {access: claims{"azp": "console", "scope": "openid admin"}, info: claims{"sub": "u1", "scope": "admin"}},
		"that scope in the ID token":      {id: claims{"scope": "openid admin", "scp": []string{"admin"}}},
		"another client's token":          {access: claims{"azp": "shop", "realm_access": ops}},
		"another subject's token":         {access: claims{"azp": "console", "sub": "u2", "realm_access": ops}},
		"an expired token":                {access: claims{"azp": "console", "exp": 86400, "realm_access": ops}},
		"another signer's token":          {access: claims{"azp": "console", "realm_access": ops}, foreign: true},
		"another subject's userinfo":      {info: claims{"sub": "u2", "groups": oncall}, hint: "about another subject"},
		"the ID token decides": {
			id:   claims{"groups": []string{"sales"}, "email": "desk@example.com", "email_verified": false},
			info: claims{"sub": "u1", "groups": oncall, "email": "desk@example.com", "email_verified": true},
			hint: `Roles go by groups, which holds "sales".`,
		},
		"another address is verified": {id: claims{"email": "desk@example.com"}, info: claims{"sub": "u1", "email": "me@example.com", "email_verified": true}},
		"no userinfo":                 {id: claims{"groups": oncall}, grants: "[reader:*]", hint: "userinfo could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			p := oidctest.Start(t)
			p.User.Store(&c.id)
			signer := p
			if c.foreign {
				signer = oidctest.Start(t)
			}
			if c.access != nil {
				c.access["iss"] = p.URL
				p.AccessToken.Store(new(signer.Token(c.access)))
			}
			if c.info != nil {
				p.UserInfo.Store(&c.info)
			}
			user, err := signInOnce(t, newSignIn(t, p, roles, new(setting.Source)))
			require.NoError(t, err)
			assert.Equal(t, cmp.Or(c.grants, "[]"), fmt.Sprint(user.Grants))
			assert.Contains(t, user.Hint, cmp.Or(c.hint, "The ID token has the claims aud"))
			assert.NotContains(t, user.Hint, "Bearer")
		})
	}
}

func TestTheClientSecretIsRotatedWithoutARestart(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	p.User.Store(&claims{})
	p.ClientSecret.Store(new("second"))
	path := filepath.Join(t.TempDir(), "secret")
	save(t, path, "first\n")
	signIn := newSignIn(t, p, "sub=u1 reader:*", setting.SecretVariable{File: path}.Open(new(setting.Problems)))
	_, err := signInOnce(t, signIn)
	require.ErrorContains(t, err, "invalid_client")
	save(t, path, "second\n")
	_, err = signInOnce(t, signIn)
	require.NoError(t, err)
}

func TestBadCallbacksDoNotBlockSignIn(t *testing.T) {
	t.Parallel()
	p, ctx, flow := oidctest.Start(t), t.Context(), auth.NewFlow()
	p.User.Store(&claims{})
	signIn := newSignIn(t, p, "sub=u1 reader:*", new(setting.Source))
	code := authorize(t, signIn, flow)

	var callbacks sync.WaitGroup
	for range 30 {
		callbacks.Go(func() {
			_, err := signIn.Finish(ctx, auth.NewFlow(), "stale")
			assert.ErrorContains(t, err, "the provider refused the code")
		})
	}
	callbacks.Wait()
	user, err := signIn.Finish(ctx, flow, code)
	require.NoError(t, err)
	assert.Equal(t, "oidc:u1", user.Identity)
}
