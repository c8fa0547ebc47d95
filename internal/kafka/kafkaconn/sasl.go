package kafkaconn

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// The values of [Settings.SASLMechanism].
const (
	scramSHA512 = "SCRAM-SHA-512"
	scramSHA256 = "SCRAM-SHA-256"
	plainLogin  = "PLAIN"
	OAuthBearer = "OAUTHBEARER"
	MSKIAM      = "AWS_MSK_IAM"
)

// NewMSKIAM is set by package mskiam as it is initialised, so that only the programs which import that
// package link the AWS SDK.
var NewMSKIAM func() sasl.Mechanism

// Mechanism returns the name of the SASL mechanism in use, or "" if there is none.
func Mechanism(s Settings) string {
	if proto, _ := setting.Choose(protocol(s.SecurityProtocol), protocols...); proto != saslSSL && proto != saslPlaintext {
		return ""
	}
	return s.mechanismName(new(setting.Problems))
}

func (s Settings) mechanismName(problems *setting.Problems) string {
	if s.SASL == nil {
		return setting.Choice(problems, varMechanism, s.SASLMechanism, scramSHA512, scramSHA256, plainLogin, OAuthBearer, MSKIAM)
	}
	if _, err := setting.Choose(s.SASLMechanism, s.SASL.Name()); err != nil {
		problems.Addf(varMechanism, "disagrees with the program's %s, which is %s", fieldSASL, s.SASL.Name())
	}
	return s.SASL.Name()
}

// saslMechanism returns nil for a protocol without SASL.
func (c checker) saslMechanism() sasl.Mechanism {
	name := c.mechanismName(c.problems)
	username, password, jaas := c.loginVariables()
	forPassword := setOnly(givenSecret(username), givenSecret(password), givenSecret(jaas))
	forOAuth := c.OAuth.setVariables()
	switch {
	case c.proto == "" || name == "":
		return nil
	case c.proto != saslSSL && c.proto != saslPlaintext:
		// These need no other variable, so the mechanism is the only sign that a login was meant.
		alone := setOnly(given{fieldSASL, c.SASL != nil}, given{varMechanism, c.SASL == nil && name == MSKIAM})
		c.refuse(slices.Concat(forPassword, forOAuth, alone), "%s is %s, which sends no credentials: use SASL_SSL", varProtocol, c.proto)
		return nil
	case c.SASL != nil:
		c.refuse(slices.Concat(forPassword, forOAuth), "the program logs in with its own %s", fieldSASL)
		return sharedMechanism{c.SASL}
	case name == MSKIAM:
		c.refuse(slices.Concat(forPassword, forOAuth), "%s takes its credentials from the AWS_* variables or the machine's role", name)
		return mskMechanism(c.problems, c.proto)
	case name == OAuthBearer:
		c.refuse(forPassword, "%s does not use it: set %s or %s_FILE", name, varTokenURL, varToken)
		return c.oauthMechanism()
	case len(forOAuth) > 0:
		c.refuse(forOAuth, "%s is %s: use %s", varMechanism, name, OAuthBearer)
		return nil
	}
	return passwordMechanism(name, c.openLogin())
}

// sharedMechanism hides a mechanism's Close, which franz-go would call when the first of our several
// clients closes.
type sharedMechanism struct{ sasl.Mechanism }

func mskMechanism(problems *setting.Problems, proto protocol) sasl.Mechanism {
	switch {
	case NewMSKIAM == nil:
		problems.Addf(varMechanism, `is %s, which this program was built without: add import _ "github.com/waybill-go/waybill/mskiam"`, MSKIAM)
	case proto != saslSSL:
		problems.Addf(varProtocol, "must be SASL_SSL for %s", MSKIAM)
	default:
		return NewMSKIAM()
	}
	return nil
}

type login struct {
	username, password string
	delegationToken    bool
}

// passwordMechanism asks for the login again for each connection.
func passwordMechanism(name string, current func() login) sasl.Mechanism {
	if name == plainLogin {
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			user := current()
			return plain.Auth{User: user.username, Pass: user.password}, nil
		})
	}
	auth := func(context.Context) (scram.Auth, error) {
		user := current()
		return scram.Auth{User: user.username, Pass: user.password, IsToken: user.delegationToken}, nil
	}
	if name == scramSHA256 {
		return scram.Sha256(auth)
	}
	return scram.Sha512(auth)
}

func (s Settings) loginVariables() (username, password, jaas setting.SecretVariable) {
	username = setting.SecretVariable{Name: varUsername, Value: setting.Secret(s.SASLUsername), File: s.SASLUsernameFile}
	password = setting.SecretVariable{Name: varPassword, Value: s.SASLPassword, File: s.SASLPasswordFile, Verbatim: true}
	jaas = setting.SecretVariable{Name: varJAAS, Value: s.SASLJAASConfig, File: s.SASLJAASConfigFile, Check: func(text setting.Secret) error {
		_, err := parseJAAS(text.Reveal())
		return err
	}}
	return username, password, jaas
}

// openLogin returns a function that gives the login as it is now.
func (c checker) openLogin() func() login {
	usernameVariable, passwordVariable, jaasVariable := c.loginVariables()
	username, password := c.open(usernameVariable), c.open(passwordVariable)
	direct := func() login {
		return login{username: username.Current().Reveal(), password: password.Current().Reveal()}
	}
	if !givenSecret(jaasVariable).set {
		for _, variable := range []setting.SecretVariable{usernameVariable, passwordVariable} {
			if !givenSecret(variable).set {
				c.problems.Add(variable.Name, "is required with SCRAM and PLAIN")
			}
		}
		return direct
	}
	jaas := c.open(jaasVariable)
	fromJAAS := func() login {
		parsed, _ := parseJAAS(jaas.Current().Reveal()) // the source gives only text that has passed its check
		return parsed
	}
	differs := func(given, parsed string) bool { return !blank(given) && parsed != "" && given != parsed }
	if given, parsed := direct(), fromJAAS(); differs(given.username, parsed.username) || differs(given.password, parsed.password) {
		c.problems.Addf(jaasVariable.Given(), "disagrees with %s or %s: set one form", varUsername, varPassword)
	}
	return fromJAAS
}
