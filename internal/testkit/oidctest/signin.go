package oidctest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
)

// serveSignIn serves the two endpoints of the code flow, and reports whether the request was for one.
func (p *Provider) serveSignIn(w http.ResponseWriter, r *http.Request) bool {
	switch r.URL.Path {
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
	client, _, _ := r.BasicAuth()
	w.Header().Set("Content-Type", "application/json")
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) ||
		asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") || asked.Get("client_id") != cmp.Or(client, r.PostFormValue("client_id")) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
		return
	}
	claims := Claims{"aud": asked.Get("client_id"), "nonce": asked.Get("nonce")}
	maps.Copy(claims, *p.User.Load())
	fmt.Fprintf(w, `{"access_token": "opaque", "token_type": "Bearer", "id_token": %q}`, p.Token(claims))
}
