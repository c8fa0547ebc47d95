package oidctest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/stretchr/testify/assert"
	"golang.org/x/oauth2"
)

// serveSignIn serves discovery and the endpoints of the code flow, and reports whether the request was for one.
func (p *Provider) serveSignIn(w http.ResponseWriter, r *http.Request) bool {
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token",
			"userinfo_endpoint": "%[1]s/userinfo", "jwks_uri": "%[1]s/keys", "id_token_signing_alg_values_supported": ["ES256"]}`, p.URL)
	case "/userinfo":
		p.userInfo(w, r)
	case "/auth":
		p.authorize(w, r)
	case "/token":
		p.exchange(w, r)
	default:
		return false
	}
	return true
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	answer := url.Values{"state": {asked.Get("state")}}
	if p.User.Load() == nil {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		p.codes.Store(answer.Get("code"), asked)
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

// exchange takes a code once, and only with its PKCE verifier.
func (p *Provider) exchange(w http.ResponseWriter, r *http.Request) {
	stored, _ := p.codes.LoadAndDelete(r.PostFormValue("code"))
	asked, _ := stored.(url.Values)
	client, secret, _ := r.BasicAuth()
	w.Header().Set("Content-Type", "application/json")
	if want := p.ClientSecret.Load(); want != nil && *want != cmp.Or(secret, r.PostFormValue("client_secret")) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error": "invalid_client"}`)
		return
	}
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) ||
		asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") || asked.Get("client_id") != cmp.Or(client, r.PostFormValue("client_id")) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
		return
	}
	claims := Claims{"aud": asked.Get("client_id"), "nonce": asked.Get("nonce")}
	maps.Copy(claims, *p.User.Load())
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "id_token": %q}`, p.accessToken(), p.Token(claims))
}

func (p *Provider) accessToken() string { return *cmp.Or(p.AccessToken.Load(), new("opaque")) }

func (p *Provider) userInfo(w http.ResponseWriter, r *http.Request) {
	info := p.UserInfo.Load()
	if info == nil || r.Header.Get("Authorization") != "Bearer "+p.accessToken() {
		http.Error(w, "no userinfo for "+r.Header.Get("Authorization"), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	assert.NoError(p.t, json.NewEncoder(w).Encode(info))
}
