package console

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/internal/config/pgconf"
	"github.com/waybill-go/waybill/internal/config/registryconf"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
)

const minKeyLength = 24

// Settings configure a console. docs/console.md describes them.
type Settings struct {
	Kafka          kafkaconn.Settings
	Postgres       pgconf.Settings
	Admin          admin.Settings
	SchemaRegistry registryconf.Settings

	// TopicPattern and DLQTopic are those of integrations that no Waybill replica has run.
	TopicPattern string `env:"BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN"`
	DLQTopic     string `env:"APP_KAFKA_DLQ_TOPIC"`

	// SessionKey encrypts the cookies. Every replica needs the same one.
	SessionKey     setting.Secret `env:"WAYBILL_CONSOLE_SESSION_KEY"`
	SessionKeyFile string         `env:"WAYBILL_CONSOLE_SESSION_KEY_FILE"`
	// URL is where browsers reach the console. OIDC needs it.
	URL string `env:"WAYBILL_CONSOLE_URL"`
	// ClientID turns on signing in at the provider of Admin.OIDC.
	ClientID         string         `env:"WAYBILL_CONSOLE_OIDC_CLIENT_ID"`
	ClientSecret     setting.Secret `env:"WAYBILL_CONSOLE_OIDC_CLIENT_SECRET"`
	ClientSecretFile string         `env:"WAYBILL_CONSOLE_OIDC_CLIENT_SECRET_FILE"`
	// Scopes are asked for beside openid, and are set apart by commas or spaces.
	Scopes string `env:"WAYBILL_CONSOLE_OIDC_SCOPES"`

	HTTPAddr  string     `env:"WAYBILL_HTTP_ADDR"`
	LogFormat string     `env:"WAYBILL_LOG_FORMAT"`
	LogLevel  slog.Level `env:"WAYBILL_LOG_LEVEL"`
}

// Validate reports every bad setting, and brings the others into their usual form.
func (s *Settings) Validate() error {
	var problems setting.Problems
	problems.Merge(s.Kafka.Validate())
	problems.Merge(s.Postgres.Validate())
	problems.Merge(s.Admin.Validate())
	problems.Merge(s.SchemaRegistry.Validate())
	s.LogFormat = setting.Choice(&problems, "WAYBILL_LOG_FORMAT", s.LogFormat, "json", "text")
	s.HTTPAddr = cmp.Or(s.HTTPAddr, ":8080")
	if _, _, err := net.SplitHostPort(s.HTTPAddr); err != nil {
		problems.Add("WAYBILL_HTTP_ADDR", "must be host:port or :port")
	}
	if s.TopicPattern != "" && !strings.Contains(s.TopicPattern, "%s") {
		problems.Add("BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN", "needs %s for the integration's name, or all resends would go to one topic")
	}
	s.validateSignIn(&problems)
	return problems.Err()
}

func (s *Settings) validateSignIn(problems *setting.Problems) {
	if s.Admin.Auth == admin.AuthNone {
		problems.Add("WAYBILL_ADMIN_AUTH", "cannot be none in a console, where anyone could then resend for every integration")
	}
	if s.Admin.Token+s.Admin.Tokens == "" && s.Admin.TokenFile+s.Admin.TokensFile == "" && s.ClientID == "" {
		problems.Add("WAYBILL_ADMIN_TOKEN", "is required, unless there are named tokens or WAYBILL_CONSOLE_OIDC_CLIENT_ID: nobody could sign in")
	}
	key := s.sessionKey(nil)
	if !key.IsSet() {
		problems.Add(key.Name, errShortKey.Error())
	}
	key.Open(problems)
	s.clientSecret(nil).Open(problems)
	if s.URL != "" {
		u, err := url.Parse(s.URL)
		if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			problems.Add("WAYBILL_CONSOLE_URL", "must be a URL without a path, such as https://waybill.example")
		} else {
			s.URL = u.Scheme + "://" + u.Host
		}
	}
	switch {
	case s.ClientID == "" && (s.Scopes != "" || s.clientSecret(nil).IsSet()):
		problems.Add("WAYBILL_CONSOLE_OIDC_CLIENT_ID", "is required with the other WAYBILL_CONSOLE_OIDC_ settings")
	case s.ClientID != "" && s.Admin.OIDC.Issuer == "":
		problems.Add("WAYBILL_OIDC_ISSUER", "is required with WAYBILL_CONSOLE_OIDC_CLIENT_ID")
	case s.ClientID != "" && s.URL == "":
		problems.Add("WAYBILL_CONSOLE_URL", "is required with WAYBILL_CONSOLE_OIDC_CLIENT_ID: the provider sends browsers back there")
	}
}

var errShortKey = fmt.Errorf("must be %d or more random characters, the same on every replica; `openssl rand -hex 24` makes one", minKeyLength)

func (s *Settings) sessionKey(log *slog.Logger) setting.SecretVariable {
	return setting.SecretVariable{
		Name: "WAYBILL_CONSOLE_SESSION_KEY", Value: s.SessionKey, File: s.SessionKeyFile, MaxAge: time.Second, Log: log,
		Check: func(key setting.Secret) error {
			if len(key) < minKeyLength {
				return errShortKey
			}
			return nil
		},
	}
}

func (s *Settings) clientSecret(log *slog.Logger) setting.SecretVariable {
	return setting.SecretVariable{Name: "WAYBILL_CONSOLE_OIDC_CLIENT_SECRET", Value: s.ClientSecret, File: s.ClientSecretFile, Log: log}
}

// newSignIn returns nil without a client id.
func (s *Settings) newSignIn(log *slog.Logger) (*auth.SignIn, error) {
	if s.ClientID == "" {
		return nil, nil
	}
	var problems setting.Problems
	secret := s.clientSecret(log).Open(&problems)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return auth.NewSignIn(s.Admin.OIDC, auth.Client{
		ID: s.ClientID, Secret: secret, RedirectURL: s.URL + "/sign-in/callback",
		Scopes: strings.Fields(strings.ReplaceAll(cmp.Or(s.Scopes, "profile email"), ",", " ")),
	})
}
