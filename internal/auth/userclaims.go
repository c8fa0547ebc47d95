package auth

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// aboutTheRequest are the claims that describe a token and not its holder. A rule about one is meant
// for a machine's token, and whoever signs in can ask for any scope by editing the address.
var aboutTheRequest = strings.Fields("iss sub aud azp cid client_id appid scope scp")

// complete adds the claims that an ID token leaves out, if a rule asks about one: Keycloak puts roles
// in the access token, and Okta groups in the userinfo. A source that cannot be had gives no role.
func (s *SignIn) complete(ctx context.Context, h *holder, token *oauth2.Token) {
	known := s.provider.known.Load()
	h.sources[0].name = "ID token"
	// A provider may repeat the scopes that were asked for in the ID token too.
	delete(h.sources[0].claims, "scope")
	delete(h.sources[0].claims, "scp")
	add := func(name string, c claims) {
		maps.DeleteFunc(c, func(claim string, _ json.RawMessage) bool { return slices.Contains(aboutTheRequest, claim) })
		h.sources = append(h.sources, source{name, c})
	}
	if !h.lacksAClaimOf(s.provider.rules) {
		return
	}
	if c := s.accessClaims(ctx, known, token.AccessToken, h.subject); c != nil {
		add("access token", c)
	}
	if !h.lacksAClaimOf(s.provider.rules) || known.found.UserInfoEndpoint() == "" {
		return
	}
	var c claims
	info, err := known.found.UserInfo(ctx, oauth2.StaticTokenSource(token))
	switch {
	case err != nil || info.Claims(&c) != nil: // the error quotes the answer, which may quote the token
		h.missed = "The provider's userinfo could not be read."
	case info.Subject != h.subject:
		h.missed = "The provider's userinfo is about another subject."
	default:
		add("userinfo", c)
	}
}

// accessClaims returns the claims of an access token that the provider signed for this client and
// this subject, or nil. Many are opaque, or signed with a key that only the provider knows.
func (s *SignIn) accessClaims(ctx context.Context, known *discovered, raw, subject string) claims {
	var c claims
	token, err := known.verifier.Verify(ctx, raw)
	if err != nil || token.Claims(&c) != nil {
		return nil
	}
	client := slices.Concat(token.Audience, c.values("azp"), c.values("cid"), c.values("client_id"))
	// Okta's access token has the user's name as its subject, and that of the ID token as uid.
	holder := append(c.values("uid"), token.Subject)
	if !slices.Contains(client, s.client.ID) || !slices.Contains(holder, subject) {
		return nil
	}
	return c
}
