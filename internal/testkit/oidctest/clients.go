package oidctest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
)

// ClientGrant is a token endpoint for the client credentials grant.
type ClientGrant struct {
	URL string
	// Secret is the one that it takes, for any client id.
	Secret atomic.Pointer[string]
	// Issued counts its tokens.
	Issued atomic.Int64
}

// StartClientGrant runs an endpoint until the test ends. Its tokens have the client id as their
// subject, and the audience that was asked for, or else waybill.
func (p *Provider) StartClientGrant(secret string, life time.Duration) *ClientGrant {
	grant := new(ClientGrant)
	grant.Secret.Store(&secret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, escaped, _ := r.BasicAuth()
		given, _ := url.QueryUnescape(escaped)
		if given != *grant.Secret.Load() || r.PostFormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			// Some providers repeat what they were sent.
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, "wrong secret "+given+r.PostFormValue("client_secret"))
			return
		}
		claims := Claims{"sub": id, "iat": time.Now().Unix(), "exp": time.Now().Add(life).Unix(), "jti": fmt.Sprint(grant.Issued.Add(1))}
		if audience := r.PostFormValue("audience"); audience != "" {
			claims["aud"] = audience
		}
		assert.NoError(p.t, json.NewEncoder(w).Encode(Claims{"access_token": p.Token(claims), "token_type": "Bearer", "expires_in": int(life.Seconds())}))
	}))
	p.t.Cleanup(server.Close)
	grant.URL = server.URL
	return grant
}
