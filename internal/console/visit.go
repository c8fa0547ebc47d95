package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/internal/auth"
)

// visit is one request for a page.
type visit struct {
	*site
	w http.ResponseWriter
	r *http.Request
	// user is the zero value until the session has been taken up.
	user auth.Principal
}

// page answers with an error page where serve fails.
func (s *site) page(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{site: s, w: w, r: r}
		err := v.parseForm()
		if err == nil {
			err = serve(v)
		}
		if err == nil {
			return
		}
		trouble := v.explain(err)
		page := v.frame(cmp.Or(troubleTitles[trouble.status], "That did not work"), "")
		page.Trouble = trouble
		if err := v.render("error", page); err != nil {
			http.Error(w, v.explain(err).Text, http.StatusInternalServerError)
		}
	})
}

// parseForm reads a large body only from someone who has a session.
func (v *visit) parseForm() error {
	limit := int64(64 << 10)
	if _, ok := sessionCookie.get(v); ok {
		limit = maxFormBytes
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return &refusal{status: http.StatusRequestEntityTooLarge, Text: "The form is too large, or your session has ended. Nothing was done."}
	}
	if err != nil {
		return badInput("The address or form cannot be read: %v.", err)
	}
	return nil
}

var troubleTitles = map[int]string{
	http.StatusForbidden:          "Not allowed",
	http.StatusNotFound:           "Not found",
	http.StatusServiceUnavailable: "Not ready yet",
}

// refusal is a failure whose text is fit to show, and the body of the API's failures.
type refusal struct {
	Code   string `json:"code"`
	Text   string `json:"error"`
	status int
}

func (r *refusal) Error() string { return r.Text }

func badInput(format string, args ...any) error {
	return &refusal{status: http.StatusBadRequest, Text: fmt.Sprintf(format, args...)}
}

func hasStatus(err error, statuses ...int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, r.status)
}

// explain logs an error that is not fit to show. It returns nil for nil.
func (v *visit) explain(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok || err == nil {
		return r
	}
	v.log.ErrorContext(v.r.Context(), "a console page failed", "page", v.r.Pattern, "error", err)
	return &refusal{status: http.StatusInternalServerError, Text: "The page could not be drawn; the log has the cause."}
}

// frame is what every page has around its content.
type frame struct {
	auth.Principal
	Title string
	// Section is empty on a page that shows its Trouble itself.
	Section string
	// Notice says what was just done, and Trouble what could not be.
	Notice  string
	Trouble *refusal
	// LiveURL is fetched every LiveEvery for the parts that are marked data-live.
	LiveURL   string
	LiveEvery time.Duration
	Query     url.Values
	path      string
}

// notices are chosen by the parameter done, so that a link cannot put words on a page.
var notices = map[string]string{
	"pause":            "Paused. Running handlers finish, and no message starts.",
	"resume":           "Resumed.",
	"resend":           "The resend is published. Its outcome appears in the timeline.",
	"resend/journal":   "The resend is queued in the journal, and nothing was written to Kafka. Its outcome appears in the timeline.",
	"publish":          "Kafka has acknowledged the event.",
	"skip":             "Skipped.",
	"comments":         "Your comment is in the timeline.",
	"handoff/complete": "The handoff is completed.",
	"handoff/fail":     "The handoff is marked as failed.",
}

func (v *visit) frame(title, section string) frame {
	query := v.r.URL.Query()
	notice := notices[query.Get("done")]
	query.Del("done")
	return frame{Principal: v.user, Title: title, Section: section, Notice: notice, Query: query, path: v.r.URL.EscapedPath()}
}

func (f frame) live(every time.Duration) frame {
	f.LiveURL, f.LiveEvery = f.With("cursor", f.Query.Get("cursor")), every
	return f
}

// With returns this page's URL with some parameters changed, at the start of its list.
func (f frame) With(pairs ...string) string {
	all := []string{}
	for name := range f.Query {
		if name != "cursor" {
			all = append(all, name, f.Query.Get(name))
		}
	}
	return link(f.path, append(all, pairs...)...)
}

func (f frame) status() int {
	if f.Trouble != nil {
		return f.Trouble.status
	}
	return http.StatusOK
}

// render draws the whole page before it sends any, so that a failure sends no half.
func (v *visit) render(name string, page interface{ status() int }) error {
	var html bytes.Buffer
	if err := templates()[name].Execute(&html, page); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(page.status())
	_, _ = html.WriteTo(v.w) // nobody is left to tell
	return nil
}

func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// link adds pairs of name and value to a path. The last value of a name counts,
// and an empty one is left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
		if pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func integrationPath(name string) string { return "/integrations/" + url.PathEscape(name) }

func jobPath(integration string, id int64) string {
	return fmt.Sprint(integrationPath(integration), "/jobs/", id)
}

// messageLink has the id in its query, since a browser would resolve an id such as ".." in a path.
func messageLink(integration, id string, pairs ...string) string {
	return link("/message", append([]string{"integration", integration, "id", id}, pairs...)...)
}
