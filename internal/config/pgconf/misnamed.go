package pgconf

import (
	"github.com/waybill-go/waybill/internal/config/setting"
)

// The names that other clients, and people who guess, give the SSL mode and the root certificate.
var (
	otherModes = []string{"PGSSLMODE", "POSTGRES_SSL_MODE", "POSTGRES_SSLMODE", "WAYBILL_POSTGRES_SSL_MODE", "BASIS_MESSAGE_STORE_POSTGRES_SSLMODE"}
	otherRoots = []string{"PGSSLROOTCERT", "POSTGRES_ROOT_CERTIFICATE", "POSTGRES_SSLROOTCERT", "WAYBILL_POSTGRES_ROOT_CERTIFICATE"}
)

// CheckEnvironment catches TLS settings given under another client's names, which Waybill would ignore
// and so perhaps connect in plaintext. It passes if our own settings choose an SSL mode, since the
// others may then be meant for another database.
func (s Settings) CheckEnvironment(given setting.Environment) error {
	t := s.peek()
	if !t.uncheckedByDefault {
		return nil
	}
	var problems setting.Problems
	if other := asksForTLS(given); other != "" {
		problems.Addf(t.variable, "names no SSL mode, so the connection might be plaintext, but %s asks for more and is not read: "+
			"put the mode there, or sslmode=prefer if that one is for another client", other)
	}
	return problems.Err()
}

// asksForTLS returns the first of another client's variables that implies TLS, or "".
func asksForTLS(given setting.Environment) string {
	for _, name := range otherModes {
		mode, err := setting.Choose(sslMode(given.Value(name)), sslModes...)
		if err != nil || mode.atLeast(sslRequire) {
			return name
		}
	}
	for _, name := range otherRoots {
		if given.Value(name) != "" {
			return name
		}
	}
	return ""
}
