// Package console is `waybill console`: the operators' pages and the admin API,
// for every integration in a database.
//
// The pages are a client of the API. Each calls the API's handler within this
// process, as the person who signed in, so rights, limits and the audit exist
// once. Hiding a button is a courtesy; the API decides.
//
// Pages are drawn on the server and work without scripts. static/console.js adds
// live updates and keyboard shortcuts. A session is a sealed cookie, so replicas
// share only a key and the list of sessions that were signed out.
package console

import (
	"embed"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/journal"
)

//go:embed templates static
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxFormBytes holds the largest corrected payload that the API takes, percent-encoded.
const maxFormBytes = 24 << 20

// site serves the pages.
type site struct {
	api     http.Handler
	db      *journal.DB
	cookies *cookies
	// signIn is nil unless people sign in at an OIDC provider.
	signIn *auth.SignIn
	// tickets maps the code of a link that has not been used to its token.
	tickets sync.Map
	log     *slog.Logger
	// providerLines keeps strangers' failed sign-ins from filling the log.
	providerLines rate.Sometimes
}

func (s *site) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", staticFiles())
	for pattern, serve := range map[string]func(*visit) error{
		"GET /sign-in":          (*visit).signInPage,
		"POST /sign-in":         (*visit).signInByToken,
		"GET /sign-in/oidc":     (*visit).leaveForProvider,
		"GET /sign-in/callback": (*visit).returnFromProvider,
		"POST /sign-out":        (*visit).signOut,
	} {
		mux.Handle(pattern, s.page(serve))
	}
	for pattern, serve := range pages {
		mux.Handle(pattern, s.page(func(v *visit) error {
			if signedIn, err := v.resume(); !signedIn {
				return err
			}
			return serve(v)
		}))
	}
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(s.page(func(*visit) error {
		return &refusal{status: http.StatusForbidden, Text: "The request came from another site, so nothing was done."}
	}))
	return withPolicy(protection.Handler(mux))
}

// pages need a session.
var pages = map[string]func(*visit) error{
	"GET /{$}":                                           (*visit).overview,
	"GET /integrations/{integration}":                    (*visit).integration,
	"POST /integrations/{integration}/pause":             func(v *visit) error { return v.setPause("pause") },
	"POST /integrations/{integration}/resume":            func(v *visit) error { return v.setPause("resume") },
	"GET /integrations/{integration}/publish":            (*visit).publishForm,
	"POST /integrations/{integration}/publish":           (*visit).publish,
	"GET /integrations/{integration}/bulk":               (*visit).preview,
	"POST /integrations/{integration}/bulk":              (*visit).startJob,
	"GET /integrations/{integration}/jobs/{job}":         (*visit).job,
	"POST /integrations/{integration}/jobs/{job}/cancel": (*visit).cancelJob,
	"GET /jobs":            (*visit).jobs,
	"GET /jump":            (*visit).jump,
	"GET /messages":        (*visit).search,
	"GET /message":         (*visit).message,
	"POST /message":        (*visit).changeMessage,
	"GET /message/payload": (*visit).download,
	"GET /holds":           (*visit).holds,
	"GET /audit":           (*visit).audit,
	"/": func(*visit) error {
		return &refusal{status: http.StatusNotFound, Text: "There is no such page."}
	},
}

func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// staticFiles lets a browser keep a file that it asked for by this build's digest.
func staticFiles() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("file")
		if strings.Contains(name, "/") {
			http.NotFound(w, r)
			return
		}
		if r.URL.RawQuery == staticVersion() {
			w.Header().Set("Cache-Control", fmt.Sprint("public, immutable, max-age=", 365*24*60*60))
		}
		http.ServeFileFS(w, r, files, "static/"+name)
	})
}
