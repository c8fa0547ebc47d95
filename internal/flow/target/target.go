// Package target sends a flow's HTTP requests, and signs in for them. The host and the secrets are
// here, out of reach of the flow's expressions.
package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	// DefaultTimeout bounds a request.
	DefaultTimeout = 30 * time.Second
	// MaxAnswerBytes is the most of an answer's body that is read for expressions.
	MaxAnswerBytes = 1 << 20
	// These bound the reading of a body that is not needed, which lets its connection be used again.
	maxDiscarded = 256 << 10
	maxBodyWait  = time.Second
)

// Target is safe for concurrent use once its fields are set.
type Target struct {
	// URL has passed [setting.CheckHTTPURL].
	URL *setting.Source
	// SecretPath keeps all of the URL but its host out of the journal. A webhook's path is its password.
	SecretPath bool
	Timeout    time.Duration
	Headers    []Header
	// SignIn and Transport may be nil.
	SignIn    SignIn
	Transport http.RoundTripper

	base atomic.Pointer[base]
}

// Header is sent with every request.
type Header struct {
	Name     string
	Value    *setting.Source
	IsSecret bool
}

// base is the URL, taken apart.
type base struct {
	whole setting.Secret
	// root ends with the path, and shown is what the journal has in its place.
	root, query, shown string
	secrets            []string
}

func (t *Target) currentBase() *base {
	whole := t.URL.Current()
	if known := t.base.Load(); known != nil && known.whole == whole {
		return known
	}
	u, _ := url.Parse(whole.Reveal()) // the source has checked it
	root := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	b := &base{whole: whole, root: root.String(), query: u.RawQuery, shown: whole.Reveal()}
	if t.SecretPath {
		b.shown = u.Scheme + "://" + u.Host
		if strings.Trim(u.Path, "/") != "" {
			b.shown += "/…"
			b.secrets = append(b.secrets, u.EscapedPath())
		}
		if u.RawQuery != "" {
			b.secrets = append(b.secrets, u.RawQuery)
		}
	}
	t.base.Store(b)
	return b
}

// Endpoint is what the journal says that a step called, given the step's path without its values.
func (t *Target) Endpoint(path string) string {
	shown := t.currentBase().shown
	if path == "" {
		return shown
	}
	shown, _, _ = strings.Cut(shown, "?")
	return strings.TrimSuffix(shown, "/") + path
}

// Request is what a step adds to its target.
type Request struct {
	Method string
	// Path is empty or starts with a slash. It and Query are escaped.
	Path, Query string
	// Endpoint stands for the URL in errors.
	Endpoint string
	Header   http.Header
	Body     []byte
	// WantsAnswer asks for the body of a 2xx answer.
	WantsAnswer bool
}

// Answer is the target's. Its Status is 0 if there was none.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// TooLarge means that the body has more than [MaxAnswerBytes].
	TooLarge bool
}

// CheckSignIn fails while there is no token to be had. Asked before a step, it keeps each wait of an
// outage from being recorded as a failed call.
func (t *Target) CheckSignIn(ctx context.Context) error {
	if t.SignIn == nil {
		return nil
	}
	_, err := t.SignIn.credential(ctx)
	return err
}

// Send makes the request, and fails as [adapter.Step.Do] does. If the target refuses a token that
// can be renewed, it makes the request once more with a new one.
func (t *Target) Send(ctx context.Context, s adapter.Step, r *Request) (Answer, error) {
	if t.SignIn == nil {
		return t.send(ctx, s, r, "")
	}
	given, err := t.SignIn.credential(ctx)
	if err != nil {
		return Answer{}, err
	}
	answer, err := t.send(ctx, s, r, given.authorization)
	if answer.Status != http.StatusUnauthorized || given.renew == nil {
		return answer, err
	}
	given, err = given.renew(ctx)
	if err != nil {
		return Answer{}, err
	}
	return t.send(ctx, s, r, given.authorization)
}

func (t *Target) send(ctx context.Context, s adapter.Step, r *Request, authorization string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	if t.Transport != nil {
		ctx = context.WithValue(ctx, transportKey{}, t.Transport)
	}
	b := t.currentBase()
	request, err := http.NewRequestWithContext(ctx, r.Method, b.join(r.Path, r.Query), bytes.NewReader(r.Body))
	if err != nil { // its text would quote the URL
		return Answer{}, adapter.Permanent(fmt.Errorf("%s is no valid URL", r.Endpoint))
	}
	request.Pattern = r.Endpoint
	request.Header = r.Header
	s.MaskSecrets(b.secrets...)
	for _, h := range t.Headers {
		value := h.Value.Current().Reveal()
		if value != "" {
			request.Header.Set(h.Name, value)
		}
		if h.IsSecret {
			s.MaskSecrets(value)
		}
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := s.Do(request)
	if refusal, ok := errors.AsType[*adapter.StatusError](err); ok {
		return Answer{Status: refusal.StatusCode, Header: refusal.Header, Body: refusal.Body}, err
	}
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	switch {
	case r.WantsAnswer:
		answer.Body, err = io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
		if err != nil {
			return Answer{}, fmt.Errorf("the answer was broken off: %w", err)
		}
		answer.TooLarge = len(answer.Body) > MaxAnswerBytes
	case response.ContentLength != 0:
		giveUp := time.AfterFunc(maxBodyWait, cancel)
		defer giveUp.Stop()
		_, _ = io.CopyN(io.Discard, response.Body, maxDiscarded)
	}
	return answer, nil
}

func (b *base) join(path, query string) string {
	if path == "" && query == "" {
		return b.whole.Reveal()
	}
	joined := b.root
	if path != "" {
		joined = strings.TrimSuffix(joined, "/") + path
	}
	query = strings.Trim(b.query+"&"+query, "&")
	if query != "" {
		joined += "?" + query
	}
	return joined
}
