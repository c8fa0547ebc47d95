package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/waybill-go/waybill/internal/access"
)

func principalOf(ctx context.Context) access.Principal {
	p, _ := access.From(ctx)
	return p
}

// authenticate stands before the router, so that no route can be added outside it.
func (s *server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, ok := s.identify(r)
		if !ok {
			s.deny(w, r)
			return
		}
		next.ServeHTTP(w, r.WithContext(access.With(r.Context(), p)))
	})
}

func (s *server) identify(r *http.Request) (access.Principal, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if s.settings.Token != "" && strings.EqualFold(scheme, "Bearer") && sameSecret(strings.TrimSpace(token), s.settings.Token.Reveal()) {
		return access.Principal{Identity: "admin-token", Grants: []access.Grant{
			{Role: access.Owner, Integration: access.Everywhere}, {Role: access.PayloadReader, Integration: access.Everywhere},
		}}, true
	}
	// The path is the one that the router goes by.
	open := s.settings.Auth == AuthNone &&
		s.router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path)) == resendPath
	return access.Principal{Identity: "anonymous", Grants: []access.Grant{{Role: access.Operator, Integration: access.Everywhere}}}, open
}

// sameSecret compares digests, so that its time tells nothing, not even a length.
func sameSecret(given, wanted string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func (s *server) deny(w http.ResponseWriter, r *http.Request) {
	text := "Send the admin token in the header Authorization: Bearer TOKEN."
	if s.settings.Token == "" {
		text = "No credentials are configured: set WAYBILL_ADMIN_TOKEN, and send it as a bearer token."
	}
	s.denials.Do(func() {
		s.log.WarnContext(r.Context(), "denied an admin request without valid credentials", "remote", r.RemoteAddr)
	})
	w.Header().Set("WWW-Authenticate", `Bearer realm="waybill"`)
	newProblem(http.StatusUnauthorized, text).write(w)
}
