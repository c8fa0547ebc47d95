package kafkaconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	tokenTimeout = 5 * time.Second
	// A token serves new connections for half of its life, and at most maxTokenReuse.
	maxTokenReuse = 5 * time.Minute
	// tokenPause is the least time between two requests, however often the endpoint or a broker refuses.
	tokenPause = time.Second
)

// endpointMechanism is OAUTHBEARER with tokens from the client credentials grant. All the connections
// of a process share its token.
type endpointMechanism struct {
	fetch      func(context.Context) (*oauth2.Token, error)
	extensions map[string]string
	log        *slog.Logger

	mu    sync.Mutex
	token *oauth2.Token // nil before the first
	// failure is that of the latest request.
	failure error
	// asked is when the latest request ended, and renewAt is when the next is due.
	asked, renewAt time.Time
}

func (*endpointMechanism) Name() string { return OAuthBearer }

func (m *endpointMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	token, err := m.current(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, first, err := oauth.Auth{Token: token.AccessToken, Extensions: m.extensions}.AsMechanism().Authenticate(ctx, host)
	return tokenSession{session, m, token}, first, err
}

// current renews the token if that is due. While the endpoint fails, the old token serves until it expires.
func (m *endpointMechanism) current(ctx context.Context) (*oauth2.Token, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !time.Now().Before(m.renewAt) {
		token, err := m.fetch(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err() // one client is closing, which is no reason to fail the others
		}
		if err != nil && m.failure == nil {
			m.log.Warn("no new token for Kafka was issued", "cause", err.Error())
		}
		m.asked, m.failure = time.Now(), err
		reuse := tokenPause
		if err == nil {
			m.token = token
			reuse = maxTokenReuse
			if !token.Expiry.IsZero() {
				reuse = min(reuse, time.Until(token.Expiry)/2)
			}
		}
		m.renewAt = m.asked.Add(reuse)
	}
	if m.failure != nil && (m.token == nil || !time.Now().Before(m.token.Expiry)) {
		return nil, m.failure
	}
	return m.token, nil
}

// renewSoon follows a broker's refusal of a token, which may have been revoked.
func (m *endpointMechanism) renewSoon(refused *oauth2.Token) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.token == refused {
		m.renewAt = m.asked.Add(tokenPause)
	}
}

type tokenSession struct {
	sasl.Session
	mechanism *endpointMechanism
	token     *oauth2.Token
}

// Challenge gets an empty answer if the broker took the token.
func (s tokenSession) Challenge(answer []byte) (done bool, next []byte, _ error) {
	if len(answer) > 0 {
		s.mechanism.renewSoon(s.token)
	}
	return s.Session.Challenge(answer)
}

type tokenEndpoint struct {
	settings OAuthSettings
	secret   *setting.Source
	roots    *reloaded[x509.CertPool]
}

// fetch asks for a token, with the secret and the authorities as they are now.
func (e tokenEndpoint) fetch(ctx context.Context) (*oauth2.Token, error) {
	o := e.settings
	secret := e.secret.Current().Reveal()
	trust := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: e.roots.current()}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true},
		// A redirect would take the secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{TokenURL: o.TokenEndpointURL, ClientID: o.ClientID, ClientSecret: secret, Scopes: strings.Fields(o.Scope)}
	if o.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), tokenTimeout)
	defer cancel()
	token, err := grant.Token(ctx)
	if err != nil {
		return nil, explainTokenFailure(err, secret)
	}
	return token, nil
}

// explainTokenFailure leaves out the answer's body and the URL, either of which may hold a secret.
func explainTokenFailure(err error, secret string) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return credentialErrorf(varTokenCA, "must name the authority of the token endpoint's certificate: %w", failure.Err)
		}
		return credentialErrorf(varTokenURL, "gave no answer: %w", failure.Err)
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return credentialErrorf(varTokenURL, "gave no token: %w", err)
	}
	mask := strings.NewReplacer(secret, "xxxxxx", url.QueryEscape(secret), "xxxxxx")
	reason := mask.Replace(strings.TrimSpace(refusal.ErrorCode + " " + refusal.ErrorDescription))
	switch status := refusal.Response.StatusCode; {
	case refusal.ErrorCode == "invalid_scope":
		return credentialErrorf(varScope, "was refused by the token endpoint: %.300q", reason)
	case refusal.ErrorCode == "invalid_client" || status == http.StatusUnauthorized:
		return credentialErrorf(varClientSecret, "or the client id was refused by the token endpoint: %d %.300q", status, reason)
	default:
		return credentialErrorf(varTokenURL, "gave no token: %d %.300q", status, reason)
	}
}
