package auth_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
)

type claims = oidctest.Claims

func TestClaimsGiveRoles(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	a := authenticator(t, auth.Settings{OIDC: p.Settings(`
		groups="On call" operator:orders
		groups=CN=audit,DC=example reader:*
		realm_access.roles=privacy payloads:*
		https://example.com/team=erp owner:erp
		email=Desk@example.com owner:orders
		sub=robot reader:orders`)})
	for want, c := range map[string]claims{
		"oidc:u1 []":                                {"groups": []string{"on call", "On"}},
		"oidc:u1 [reader:* operator:orders]":        {"groups": []string{"On call", "CN=audit,DC=example"}},
		"oidc:u1 (desk) [operator:orders]":          {"groups": "On call", "preferred_username": "desk"},
		"oidc:u1 [payloads:*]":                      {"realm_access": claims{"roles": []string{"privacy"}}},
		"oidc:u1 [owner:erp]":                       {"https://example.com/team": "erp", "aud": []string{"other", "waybill"}},
		"oidc:u1 (desk@example.com) [owner:orders]": {"email": "desk@example.com", "email_verified": true},
		"oidc:u1 (desk@example.com) []":             {"email": "desk@example.com", "email_verified": false},
		"oidc:u1 (des\u212a@example.com) []":        {"email": "des\u212a@example.com", "email_verified": true},
		"oidc:robot [reader:orders]":                {"sub": "robot"},
	} {
		assert.Equal(t, want, holder(t, a, p.Token(c)))
	}
}

func TestClaimsAsProvidersWriteThem(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	roles := claims{"roles": []string{"ops"}}
	for _, c := range []struct {
		rule         string
		match, other claims
	}{
		{"scope=ops", claims{"scope": "openid ops email"}, claims{"scope": "openid ops.read devops"}},
		{"scp=ops", claims{"scp": "User.Read ops"}, claims{"scp": []string{"not ops"}}},
		{"groups=ops", claims{"groups": "ops"}, claims{"groups": "not ops"}},
		{"groups=1000", claims{"groups": []any{"ops", 1000}}, claims{"groups": []any{[]int{1000}, 10000}}},
		{"groups=null", claims{"groups": "null"}, claims{"groups": []any{nil}}},
		{"resource_access.shop.example.roles=ops", claims{"resource_access": claims{"shop.example": roles}}, claims{"resource_access": claims{"shop": roles}}},
		{"https://example.com/app.roles=ops", claims{"https://example.com/app": roles}, claims{"https://example.com/app": "ops"}},
		{"cognito:groups=ops", claims{"cognito:groups": []string{"ops"}}, claims{"groups": []string{"ops"}}},
		{"upn=desk@example.com", claims{"upn": "Desk@Example.com"}, claims{"upn": "des\u212a@example.com"}},
		{"email=a@example.com", claims{"email": "a@example.com", "xms_edov": true}, claims{"email": "a@example.com"}},
		{"email=a@example.com", claims{"email": "a@example.com", "xms_edov": "1"}, claims{"email": "a@example.com", "xms_edov": "0"}},
		{"email=a@example.com", claims{"email": "a@example.com", "email_verified": "true"}, claims{"email": "a@example.com", "email_verified": false, "xms_edov": true}},
	} {
		a := authenticator(t, auth.Settings{OIDC: p.Settings(c.rule + " reader:*")})
		assert.Contains(t, holder(t, a, p.Token(c.match)), "[reader:*]", c.match)
		assert.Contains(t, holder(t, a, p.Token(c.other)), "[]", c.other)
	}
}

func TestHintsSayWhatWasSeen(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	a := authenticator(t, auth.Settings{OIDC: p.Settings("groups=hush reader:*; groups=hush2 owner:*; email=hush@example.com reader:*")})
	for want, c := range map[string]claims{
		"The token has the claims aud, exp, iss, roles, sub. Roles go by groups, which is missing. Roles go by email, which is missing.": {"roles": "hush"},
		`groups, which holds "/ops", "a\nb".`:         {"groups": []string{"/ops", "a\nb"}},
		`"g", and 170 more.`:                          {"groups": slices.Repeat([]string{"g"}, 200)},
		"groups, which holds no text":                 {"groups": claims{"a": 1}},
		"groups, which the provider left out as too":  {"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": p.URL}}},
		"only the groups assigned to the application": {"hasgroups": true},
		"Entra's optional claim xms_edov":             {"email": "hush@example.com"},
		"email, which is not verified":                {"email": "hush@example.com", "email_verified": false},
	} {
		user, err := a.Authenticate(t.Context(), p.Token(c))
		require.NoError(t, err)
		assert.Empty(t, user.Grants)
		assert.Contains(t, user.Hint, want)
		assert.NotContains(t, user.Hint, "hush")
	}
}

func TestBadOIDCTokens(t *testing.T) {
	t.Parallel()
	p, other := oidctest.Start(t), oidctest.Start(t)
	a := authenticator(t, auth.Settings{OIDC: p.Settings("sub=u1 owner:*")})
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(p.Token(nil), ".")[1] + "."
	for token, want := range map[string]string{
		p.Token(claims{"iss": other.URL}):                        "the token is from another issuer",
		p.Token(claims{"aud": "shop"}):                           `the token is for another audience than "waybill"`,
		p.Token(claims{"aud": nil}):                              `the token is for another audience than "waybill"`,
		other.Token(claims{"iss": p.URL}):                        "the token does not have the provider's signature",
		p.Token(claims{"exp": 86400}):                            "the token expired at 1970-01-02T00:00:00Z",
		p.Token(claims{"nbf": time.Now().Add(time.Hour).Unix()}): "the token is not valid yet",
		p.Token(claims{"sub": ""}):                               "the token has no subject",
		unsigned:                                                 "the token is not known",
		"a.b.c":                                                  "the token is not known",
	} {
		assert.Equal(t, want, holder(t, a, token))
	}
}

func TestProviderOutageAndKeyRotation(t *testing.T) {
	t.Parallel()
	p := oidctest.Start(t)
	p.Down.Store(true)
	a := authenticator(t, auth.Settings{Token: "root", OIDC: p.Settings("sub=u1 owner:*")})
	_, err := a.Authenticate(t.Context(), p.Token(nil))
	require.ErrorIs(t, err, auth.ErrProviderDown)
	assert.Contains(t, holder(t, a, "root"), "admin-token")

	p.Down.Store(false)
	assert.Equal(t, "oidc:u1 [owner:*]", holder(t, a, p.Token(nil)))
	p.Down.Store(true)
	// The library stores the keys, and forgets a failed fetch, just after it has answered.
	becomes := func(prefix string) {
		require.Eventually(t, func() bool { return strings.HasPrefix(holder(t, a, p.Token(nil)), prefix) }, time.Minute, 20*time.Millisecond, prefix)
	}
	becomes("oidc:u1")
	p.Rotate()
	becomes(auth.ErrProviderDown.Error())
	p.Down.Store(false)
	becomes("oidc:u1")
}

func TestBadOIDCSettings(t *testing.T) {
	t.Parallel()
	for want, s := range map[string]auth.OIDCSettings{
		"WAYBILL_OIDC_ISSUER is required":              {Audience: "waybill"},
		"WAYBILL_OIDC_ISSUER must be an https":         {Issuer: "http://id.example"},
		"without /.well-known":                         {Issuer: "https://id.example/.well-known/openid-configuration"},
		"WAYBILL_OIDC_AUDIENCE is required":            {Issuer: "https://id.example"},
		"WAYBILL_OIDC_ROLES is required":               {Issuer: "https://id.example", Roles: "# none"},
		"WAYBILL_OIDC_ROLES line 1: write CLAIM=VALUE": {Roles: "oncall operator:*"},
		"WAYBILL_OIDC_ROLES line 1: there is no grant": {Roles: "groups=oncall"},
	} {
		assert.ErrorContains(t, (&auth.Settings{OIDC: s}).Validate(), want)
	}
}
