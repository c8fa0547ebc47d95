package kafkaconn

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/waybill-go/waybill/internal/config/oauthtoken"
	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	oauthPrefix     = "BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_"
	varTokenURL     = oauthPrefix + "TOKEN_ENDPOINT_URL"
	varClientID     = oauthPrefix + "CLIENT_ID"
	varClientSecret = oauthPrefix + "CLIENT_SECRET"
	varScope        = oauthPrefix + "SCOPE"
	varAudience     = oauthPrefix + "AUDIENCE"
	varTokenCA      = oauthPrefix + "CA_LOCATION"
	varToken        = oauthPrefix + "TOKEN"
	varExtensions   = oauthPrefix + "EXTENSIONS"
)

// OAuthSettings say where an OAUTHBEARER login gets its token: from TokenEndpointURL, or from Token.
type OAuthSettings struct {
	// TokenEndpointURL is asked for tokens with the client credentials grant.
	TokenEndpointURL string         `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL"`
	ClientID         string         `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_CLIENT_ID"`
	ClientSecret     setting.Secret `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_CLIENT_SECRET"`
	ClientSecretFile string         `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_CLIENT_SECRET_FILE"`
	// Scope has scopes separated by spaces. It and Audience are sent to the endpoint if they are set.
	Scope    string `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_SCOPE"`
	Audience string `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_AUDIENCE"`
	// CALocation is a PEM file of the authorities to trust for the endpoint. The default is the system's.
	CALocation string `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_CA_LOCATION"`

	// Token is one that something else obtains, and usually keeps fresh in a file.
	Token     setting.Secret `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_TOKEN"`
	TokenFile string         `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_TOKEN_FILE"`

	// Extensions are sent to the broker with the token, as in logicalCluster=lkc-1,identityPoolId=pool-1.
	Extensions string `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_OAUTHBEARER_EXTENSIONS"`
}

func (o OAuthSettings) clientSecret() setting.SecretVariable {
	return setting.SecretVariable{Name: varClientSecret, Value: o.ClientSecret, File: o.ClientSecretFile}
}

func (o OAuthSettings) token() setting.SecretVariable {
	return setting.SecretVariable{Name: varToken, Value: o.Token, File: o.TokenFile, Check: func(token setting.Secret) error {
		if !bearerToken.MatchString(token.Reveal()) {
			return errors.New("must give the access token alone, without Bearer, quotes or JSON around it")
		}
		return nil
	}}
}

// endpointVariables lists those of the client credentials grant that are set.
func (o OAuthSettings) endpointVariables() []string {
	return setOnly(given{varTokenURL, o.TokenEndpointURL != ""}, given{varClientID, o.ClientID != ""}, givenSecret(o.clientSecret()),
		given{varScope, o.Scope != ""}, given{varAudience, o.Audience != ""}, given{varTokenCA, o.CALocation != ""})
}

func (o OAuthSettings) setVariables() []string {
	return append(o.endpointVariables(), setOnly(givenSecret(o.token()), given{varExtensions, o.Extensions != ""})...)
}

func (c checker) oauthMechanism() sasl.Mechanism {
	o := c.OAuth
	extensions := o.parseExtensions(c.problems)
	if !o.token().IsSet() {
		o.checkEndpoint(c.problems, c.proto)
		endpoint := tokenEndpoint{o, c.open(o.clientSecret()), c.loadAuthorities(varTokenCA, o.CALocation)}
		return &endpointMechanism{&oauthtoken.Cache{For: "Kafka", Fetch: endpoint.fetch, Log: c.log}, extensions}
	}
	c.refuse(o.endpointVariables(), "so is %s: give a token or client credentials", o.token().Given())
	token := c.open(o.token())
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		return oauth.Auth{Token: token.Current().Reveal(), Extensions: extensions}, nil
	})
}

// These are the forms of RFC 7628.
var (
	bearerToken = regexp.MustCompile(`^[\w.~+/-]+=*$`)
	extension   = regexp.MustCompile(`^\s*([A-Za-z]+)\s*=\s*([ -~]*[!-~])\s*$`)
)

func (o OAuthSettings) parseExtensions(problems *setting.Problems) map[string]string {
	extensions := map[string]string{}
	for pair := range strings.SplitSeq(o.Extensions, ",") {
		switch match := extension.FindStringSubmatch(pair); {
		case blank(pair):
		case match == nil || match[1] == "auth":
			problems.Add(varExtensions, "must be name=value pairs separated by commas, each name made of letters and not auth")
		default:
			extensions[match[1]] = match[2]
		}
	}
	return extensions
}

func (o OAuthSettings) checkEndpoint(problems *setting.Problems, proto protocol) {
	switch endpoint, err := url.Parse(o.TokenEndpointURL); {
	case o.TokenEndpointURL == "":
		problems.Addf(varTokenURL, "or %s_FILE is required with %s", varToken, OAuthBearer)
		return
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http":
		problems.Addf(varTokenURL, "must be an https:// URL; give a file of tokens as %s_FILE", varToken)
	case endpoint.User != nil:
		problems.Addf(varTokenURL, "has a login in it: give that as %s and %s", varClientID, varClientSecret)
	case endpoint.Scheme == "http" && proto == saslSSL && !isLoopback(endpoint.Hostname()):
		problems.Add(varTokenURL, "must be https:// with SASL_SSL, or the client secret would travel in plaintext")
	}
	for _, missing := range setOnly(given{varClientID, o.ClientID == ""}, given{varClientSecret, !o.clientSecret().IsSet()}) {
		problems.Addf(missing, "is required with %s", varTokenURL)
	}
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
