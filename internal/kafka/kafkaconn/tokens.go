package kafkaconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/waybill-go/waybill/internal/config/oauthtoken"
	"github.com/waybill-go/waybill/internal/config/setting"
)

const tokenTimeout = 5 * time.Second

// endpointMechanism is OAUTHBEARER with tokens from the client credentials grant. All the connections
// of a process share its token.
type endpointMechanism struct {
	tokens     *oauthtoken.Cache
	extensions map[string]string
}

func (*endpointMechanism) Name() string { return OAuthBearer }

func (m *endpointMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	token, err := m.tokens.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, first, err := oauth.Auth{Token: token.AccessToken, Extensions: m.extensions}.AsMechanism().Authenticate(ctx, host)
	return tokenSession{session, m, token}, first, err
}

type tokenSession struct {
	sasl.Session
	mechanism *endpointMechanism
	token     *oauth2.Token
}

// Challenge gets an empty answer if the broker took the token.
func (s tokenSession) Challenge(answer []byte) (done bool, next []byte, _ error) {
	if len(answer) > 0 {
		s.mechanism.tokens.RenewSoon(s.token)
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
