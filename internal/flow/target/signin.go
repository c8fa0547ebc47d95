package target

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/config/oauthtoken"
	"github.com/waybill-go/waybill/internal/config/setting"
)

// SignIn gives each request its Authorization header.
type SignIn interface {
	credential(ctx context.Context) (credential, error)
}

type credential struct {
	authorization string
	// renew replaces one that the target has refused. It is nil if there is no other to be had.
	renew func(context.Context) (credential, error)
}

// Bearer is a token that somebody else renews.
type Bearer struct{ Token *setting.Source }

func (b Bearer) credential(context.Context) (credential, error) {
	token := b.Token.Current().Reveal()
	if scheme, rest, found := strings.Cut(token, " "); found && strings.EqualFold(scheme, "bearer") {
		token = strings.TrimSpace(rest)
	}
	return credential{authorization: "Bearer " + token}, nil
}

// Basic is a user name and a password.
type Basic struct{ Username, Password *setting.Source }

func (b Basic) credential(context.Context) (credential, error) {
	pair := b.Username.Current().Reveal() + ":" + b.Password.Current().Reveal()
	return credential{authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))}, nil
}

const tokenTimeout = 10 * time.Second

// Grant describes OAuth2 client credentials.
type Grant struct {
	// Target is the target's name, for messages.
	Target                           string
	TokenURL, ClientID, ClientSecret *setting.Source
	Scopes                           []string
	Params                           map[string]*setting.Source
	Transport                        http.RoundTripper
}

// NewOAuth2 asks for no token yet.
func NewOAuth2(grant Grant, log *slog.Logger) SignIn {
	return &tokens{cache: &oauthtoken.Cache{For: "the target " + grant.Target, Fetch: grant.fetch, Log: log}}
}

type tokens struct {
	cache *oauthtoken.Cache
	// refused is the latest token that the target would not take.
	refused atomic.Pointer[oauth2.Token]
}

// credential marks each failure as unavailable, since none says anything about the message.
func (t *tokens) credential(ctx context.Context) (credential, error) {
	token, err := t.cache.Current(ctx)
	if err == nil && token == t.refused.Load() {
		err = t.cache.Failure()
	}
	if err != nil {
		return credential{}, format.Unavailable(err)
	}
	return credential{"Bearer " + token.AccessToken, func(ctx context.Context) (credential, error) { return t.renew(ctx, token) }}, nil
}

func (t *tokens) renew(ctx context.Context, refused *oauth2.Token) (credential, error) {
	t.refused.Store(refused)
	select {
	case <-time.After(t.cache.RenewSoon(refused)):
	case <-ctx.Done():
		return credential{}, format.Unavailable(ctx.Err())
	}
	return t.credential(ctx)
}

// fetch asks for a token with the settings as they are now.
func (g Grant) fetch(ctx context.Context) (*oauth2.Token, error) {
	grant := clientcredentials.Config{
		TokenURL: g.TokenURL.Current().Reveal(), ClientID: g.ClientID.Current().Reveal(), ClientSecret: g.ClientSecret.Current().Reveal(),
		Scopes: g.Scopes, EndpointParams: url.Values{},
	}
	for name, value := range g.Params {
		grant.EndpointParams.Set(name, value.Current().Reveal())
	}
	client := &http.Client{
		Transport: g.Transport,
		// A redirect would take the secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), tokenTimeout)
	defer cancel()
	token, err := grant.Token(ctx)
	if err == nil {
		err = setting.CheckHeader(setting.Secret(token.AccessToken))
	}
	if err != nil {
		return nil, fmt.Errorf("the token endpoint of the target %s %s", g.Target, explainTokenFailure(err))
	}
	return token, nil
}

// standardCode matches the error codes of RFC 6749 and those made like them.
var standardCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access|server|temporarily)_[a-z_]{1,30}$`)

// explainTokenFailure leaves out the answer's own words and the URL, either of which may hold a secret.
func explainTokenFailure(err error) string {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "gave no answer: " + failure.Err.Error()
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return strings.TrimSpace(fmt.Sprintf("answered %d %s", refusal.Response.StatusCode, standardCode.FindString(refusal.ErrorCode)))
	}
	return "answered with something other than a token"
}
