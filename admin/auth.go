package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/auth"
)

// anonymous is the identity of whoever has no valid credentials.
const anonymous = "anonymous"

var (
	errNoCredentials = errors.New("the request has no bearer token")
	errCrossOrigin   = errors.New("a browser sent the request from another site")
)

func principalOf(ctx context.Context) auth.Principal {
	p, _ := auth.From(ctx)
	return p
}

// authenticate runs before the router, so that no route can be added outside it.
func (s *server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := s.identify(r)
		if err != nil {
			s.refuseUnauthenticated(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(auth.With(r.Context(), p)))
	})
}

func (s *server) identify(r *http.Request) (auth.Principal, error) {
	if p, ok := auth.From(r.Context()); ok {
		return p, nil
	}
	p, err := auth.Principal{}, errNoCredentials
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		p, err = s.authenticator.Authenticate(r.Context(), strings.TrimSpace(token))
	}
	// Ask the router, so that this check and the routing cannot read the path differently.
	if err != nil && s.settings.Auth == AuthNone &&
		s.router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path)) == resendPath {
		// Without this, any web page could have a browser inside the network post to the route.
		if http.NewCrossOriginProtection().Check(r) != nil {
			return auth.Principal{}, errCrossOrigin
		}
		return auth.Principal{Identity: anonymous, Grants: []auth.Grant{{Role: auth.Operator, Integration: auth.Everywhere}}}, nil
	}
	return p, err
}

func (s *server) refuseUnauthenticated(w http.ResponseWriter, r *http.Request, cause error) {
	ctx := r.Context()
	if errors.Is(cause, auth.ErrProviderDown) {
		if ok, _ := s.denials.allow(providerErrors); ok {
			s.log.ErrorContext(ctx, "an OIDC token could not be checked", "error", contract.ErrorText(cause.Error()))
		}
		(&problem{
			Code: "PROVIDER_DOWN", status: http.StatusServiceUnavailable,
			Text: "The OIDC provider cannot be used at the moment; the log has the cause. Named tokens still work.",
		}).write(w)
		return
	}
	text := fmt.Sprintf("Not authenticated: %v. Send a valid one in the header Authorization: Bearer TOKEN.", cause)
	if !s.settings.credentials().Configured() {
		text = "No credentials are configured: set WAYBILL_ADMIN_TOKEN, and send it as a bearer token."
	}
	s.auditDenial(ctx, auth.Principal{Identity: anonymous}, denial{reason: fmt.Sprintf("From %s: %v.", r.RemoteAddr, cause)})
	if errors.Is(cause, errCrossOrigin) {
		newProblem(http.StatusForbidden, "A browser sent this request from another site, so it needs a bearer token.").write(w)
		return
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="waybill"`)
	newProblem(http.StatusUnauthorized, text).write(w)
}
