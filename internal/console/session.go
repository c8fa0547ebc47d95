package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/auth"
)

const (
	tokenLifetime = 12 * time.Hour
	// providerLifetime bounds how long roles outlast their removal at the provider.
	providerLifetime = time.Hour
	flowLifetime     = 10 * time.Minute

	sessionCookie sealed[session] = "waybill-session"
	flowCookie    sealed[flow]    = "waybill-sign-in"
)

// session has a token, which is checked again on every request, or else what the provider said.
type session struct {
	// ID is what a sign-out leaves in the store.
	ID        string
	Token     string         `json:",omitzero"`
	Principal auth.Principal `json:",omitzero"`
}

// flow is a sign-in at the provider that is under way.
type flow struct {
	auth.Flow
	Next string
}

// identify asks the API who the session is, which also audits a refusal.
func (v *visit) identify(s session) error {
	r, err := v.apiRequest(http.MethodGet, "/admin/whoami", nil)
	if err != nil {
		return err
	}
	if s.Principal.Identity != "" {
		r = r.WithContext(auth.With(r.Context(), s.Principal))
	} else {
		r.Header.Set("Authorization", "Bearer "+s.Token)
	}
	v.user, err = exchange[auth.Principal](v, r)
	return err
}

// takeUp says whether the browser has a session that has not ended. One that
// cannot be checked is an error, and keeps its cookie.
func (v *visit) takeUp() (signedIn bool, err error) {
	s, ok := sessionCookie.get(v)
	if !ok {
		return false, nil
	}
	err = v.identify(s)
	ended := hasStatus(err, http.StatusUnauthorized, http.StatusForbidden)
	if err == nil {
		ended, err = v.db.SignedOut(v.r.Context(), s.ID)
		if err != nil {
			err = v.storeRefusal(err, "The message store cannot be reached; the log has the cause.")
		}
	}
	if ended {
		sessionCookie.clear(v)
		err = nil
	}
	if ended || err != nil {
		v.user = auth.Principal{}
		return false, err
	}
	return true, nil
}

func (v *visit) storeRefusal(err error, text string) error {
	v.log.ErrorContext(v.r.Context(), "a console session could not be checked or ended", "error", contract.ErrorText(err.Error()))
	return &refusal{status: http.StatusServiceUnavailable, Text: text}
}

// resume takes up the browser's session, or sends it to sign in.
func (v *visit) resume() (signedIn bool, err error) {
	signedIn, err = v.takeUp()
	if signedIn || err != nil {
		return signedIn, err
	}
	if v.r.Method == http.MethodPost {
		back, _ := url.Parse(v.r.Referer())
		return false, v.showSignIn(cmp.Or(back, &url.URL{}).RequestURI(),
			&refusal{status: http.StatusUnauthorized, Text: "Your session had ended, so nothing was done. Sign in, and try again."})
	}
	return false, v.redirect(link("/sign-in", "next", v.r.URL.RequestURI()))
}

// ownPath matches no URL that a browser could take for another site's. Browsers
// read a backslash as a slash, and drop tabs and line ends.
var ownPath = regexp.MustCompile(`^/(\w[!-\[\]-~]*|\?[!-~]*)?$`)

func localPath(next string) string {
	if !ownPath.MatchString(next) || strings.HasPrefix(next, "/sign-") {
		return "/"
	}
	return next
}

type signInPage struct {
	frame
	Next     string
	Provider bool
}

func (v *visit) signInPage() error {
	next := v.r.FormValue("next")
	signedIn, err := v.takeUp()
	if signedIn {
		return v.redirect(localPath(next))
	}
	return v.showSignIn(next, err)
}

func (v *visit) showSignIn(next string, trouble error) error {
	v.user = auth.Principal{}
	page := signInPage{v.frame("Sign in", ""), localPath(next), v.signIn != nil}
	page.Trouble = v.explain(trouble)
	return v.render("sign-in", page)
}

func (v *visit) signInByToken() error {
	next, token := v.r.PostFormValue("next"), strings.TrimSpace(v.r.PostFormValue("token"))
	if code := v.r.PostFormValue("ticket"); code != "" {
		held, ok := v.tickets.LoadAndDelete(code)
		if !ok {
			return v.showSignIn(next, &refusal{status: http.StatusUnauthorized, Text: "That link has been used, or is from an earlier run. Sign in with a token."})
		}
		token = held.(string)
	}
	return v.begin(session{Token: token}, tokenLifetime, next)
}

func (v *visit) begin(s session, lifetime time.Duration, next string) error {
	s.ID = rand.Text()
	err := v.identify(s)
	switch {
	case err == nil:
		err = sessionCookie.set(v, s, lifetime)
	case hasStatus(err, http.StatusUnauthorized):
		err = &refusal{status: http.StatusUnauthorized, Text: "That token is not known, or has expired."}
	case hasStatus(err, http.StatusForbidden):
		err = &refusal{status: http.StatusForbidden, Text: cmp.Or(s.Principal.Identity, "That token") + " has no role on any integration. Ask for the role reader or operator."}
	}
	if err != nil {
		return v.showSignIn(next, err)
	}
	v.log.InfoContext(v.r.Context(), "signed in to the console", "identity", v.user.Identity)
	return v.redirect(localPath(next))
}

// signOut removes the cookie whatever happens, since the browser may be a shared one.
func (v *visit) signOut() error {
	s, ok := sessionCookie.get(v)
	sessionCookie.clear(v)
	if ok {
		// Twice the longest lifetime allows for replicas whose clocks differ.
		if err := v.db.SignOut(context.WithoutCancel(v.r.Context()), s.ID, 2*tokenLifetime); err != nil {
			return v.showSignIn("", v.storeRefusal(err,
				"This browser is signed out. The message store could not record that, so a copy of its cookie would work until it expires."))
		}
	}
	return v.redirect("/sign-in")
}

var errNoProvider = &refusal{status: http.StatusNotFound, Text: "This console has no OIDC provider. Sign in with a token."}

func (v *visit) leaveForProvider() error {
	f := flow{auth.NewFlow(), localPath(v.r.FormValue("next"))}
	if v.signIn == nil {
		return v.showSignIn(f.Next, errNoProvider)
	}
	address, err := v.signIn.URL(v.r.Context(), f.Flow)
	if err != nil {
		return v.showSignIn(f.Next, v.providerRefusal(err))
	}
	if err := flowCookie.set(v, f, flowLifetime); err != nil {
		return err
	}
	return v.redirect(address)
}

func (v *visit) returnFromProvider() error {
	f, ok := flowCookie.get(v)
	switch {
	case v.signIn == nil:
		return v.showSignIn("", errNoProvider)
	case !ok || v.r.FormValue("state") != f.State:
		return v.showSignIn(f.Next, badInput("That sign-in took too long, or was not begun in this window. Try again."))
	}
	flowCookie.clear(v)
	if code := v.r.FormValue("error"); code != "" {
		return v.showSignIn(f.Next, &refusal{status: http.StatusUnauthorized, Text: "The provider did not sign you in: " + code})
	}
	principal, err := v.signIn.Finish(v.r.Context(), f.Flow, v.r.FormValue("code"))
	if err != nil {
		return v.showSignIn(f.Next, v.providerRefusal(err))
	}
	return v.begin(session{Principal: principal}, providerLifetime, f.Next)
}

func (v *visit) providerRefusal(err error) error {
	v.providerLines.Do(func() {
		v.log.WarnContext(v.r.Context(), "an OIDC sign-in failed", "error", contract.ErrorText(err.Error()))
	})
	if errors.Is(err, auth.ErrProviderDown) {
		return &refusal{status: http.StatusServiceUnavailable, Text: "The OIDC provider cannot be used at the moment; the log has the cause. Tokens still work."}
	}
	return &refusal{status: http.StatusUnauthorized, Text: "The sign-in failed: " + err.Error() + "."}
}
