package kafkaconn

import (
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/waybill-go/waybill/internal/config/setting"
)

type login struct {
	username, password string
	delegationToken    bool
}

// saslMechanism returns nil for a protocol without SASL.
func (s Settings) saslMechanism(problems *setting.Problems, proto protocol) sasl.Mechanism {
	name := setting.Choice(problems, varMechanism, s.SASLMechanism, "SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
	if proto != saslSSL && proto != saslPlaintext {
		unused := func(variable, value string) {
			if proto != "" && !blank(value) {
				problems.Addf(variable, "is set, but %s is %s, which sends no credentials: use SASL_SSL", varProtocol, proto)
			}
		}
		unused(varUsername, s.SASLUsername)
		unused(varPassword, s.SASLPassword.Reveal())
		unused(varJAAS, s.SASLJAASConfig.Reveal())
		return nil
	}

	user := s.login(problems)
	auth := scram.Auth{User: user.username, Pass: user.password, IsToken: user.delegationToken}
	switch name {
	case "PLAIN":
		return plain.Auth{User: user.username, Pass: user.password}.AsMechanism()
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism()
	default:
		return auth.AsSha512Mechanism()
	}
}

func (s Settings) login(problems *setting.Problems) login {
	given := login{username: s.SASLUsername, password: s.SASLPassword.Reveal()}
	if blank(s.SASLJAASConfig.Reveal()) {
		if blank(given.username) {
			problems.Add(varUsername, "is required with a SASL protocol")
		}
		if blank(given.password) {
			problems.Add(varPassword, "is required with a SASL protocol")
		}
		return given
	}
	parsed, err := parseJAAS(s.SASLJAASConfig.Reveal())
	switch {
	case err != nil:
		problems.Add(varJAAS, err.Error())
	case !blank(given.username) && given.username != parsed.username, !blank(given.password) && given.password != parsed.password:
		problems.Addf(varJAAS, "disagrees with %s or %s: set one form", varUsername, varPassword)
	}
	return parsed
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
