// Package pgconf turns the contract's Postgres variables (CFG-22 to CFG-28, CFG-31) into pgx
// configurations. It reads Npgsql connection strings, JDBC URLs and postgres:// URLs.
//
// A parameter is obeyed, known to be harmless, or refused. No error quotes a password. The result
// depends on the settings alone, not on PG* variables or files such as ~/.pgpass.
package pgconf

import (
	"cmp"
	"strings"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	varConnectionString = "POSTGRES_CONNECTION_STRING"
	varJDBCURL          = "POSTGRES_JDBC_URL"
	varUsername         = "POSTGRES_USERNAME"
	varMaxPoolSize      = "BASIS_MESSAGE_STORE_POSTGRES_MAX_POOL_SIZE"
	varSSLMode          = "BASIS_MESSAGE_STORE_POSTGRES_SSL_MODE"
	varRootCertificate  = "BASIS_MESSAGE_STORE_POSTGRES_ROOT_CERTIFICATE"
	varServerTimeouts   = "BASIS_MESSAGE_STORE_POSTGRES_SERVER_TIMEOUTS"
	varStatementTimeout = "BASIS_MESSAGE_STORE_STATEMENT_TIMEOUT"
	varLockTimeout      = "BASIS_MESSAGE_STORE_LOCK_TIMEOUT"
)

const (
	defaultPoolSize         = 3 // thirty integrations fit in Postgres's default of 100 connections
	maxPoolSize             = 1000
	defaultConnectTimeout   = 5 * time.Second
	defaultStatementTimeout = 10 * time.Second
	defaultLockTimeout      = 5 * time.Second
	maxTimeout              = 24 * 24 * time.Hour // Postgres counts milliseconds in 32 bits
)

// Settings says how to reach the message store. A zero field has its default.
type Settings struct {
	// ConnectionString is an Npgsql string or a postgres:// URL. If it is set, the fields from
	// JDBCURL to RootCertificate are not used (CFG-22).
	ConnectionString setting.Secret `env:"POSTGRES_CONNECTION_STRING"`

	// JDBCURL is required without ConnectionString. The five fields below win over its parameters.
	JDBCURL  setting.Secret `env:"POSTGRES_JDBC_URL"`
	Username string         `env:"POSTGRES_USERNAME"`
	Password setting.Secret `env:"POSTGRES_PASSWORD" setting:"verbatim"`
	// MaxPoolSize is from 1 to 1000. The default is 3.
	MaxPoolSize int `env:"BASIS_MESSAGE_STORE_POSTGRES_MAX_POOL_SIZE" setting:"notblank" min:"1"`
	// SSLMode is disable, allow, prefer, require, verify-ca or verify-full. The default is prefer,
	// or verify-full if there is a root certificate.
	SSLMode string `env:"BASIS_MESSAGE_STORE_POSTGRES_SSL_MODE"`
	// RootCertificate is a PEM file of the authorities to trust. The default is the system's.
	RootCertificate string `env:"BASIS_MESSAGE_STORE_POSTGRES_ROOT_CERTIFICATE"`

	// ServerTimeouts is "on" (the default) or "off", which disables the two limits below.
	ServerTimeouts string `env:"BASIS_MESSAGE_STORE_POSTGRES_SERVER_TIMEOUTS"`
	// StatementLimit bounds a statement on the server. The default is 10 s.
	StatementLimit time.Duration `env:"BASIS_MESSAGE_STORE_STATEMENT_TIMEOUT" min:"1ms"`
	// LockLimit bounds a wait for a lock. The default is 5 s, or StatementLimit if that is less.
	LockLimit time.Duration `env:"BASIS_MESSAGE_STORE_LOCK_TIMEOUT" min:"1ms"`
}

// Validate reports every bad setting as [setting.Problems]. It reads the certificate files.
func (s Settings) Validate() error {
	_, err := s.PoolConfig()
	return err
}

// Schema returns the search_path that the settings ask for, with each name quoted, or "" to keep
// the server's. The pool does not apply it: set it in each transaction.
func (s Settings) Schema() string {
	return s.resolve(new(setting.Problems)).searchPath
}

// StatementTimeout returns the statement_timeout to set in each transaction, or 0 for none.
func (s Settings) StatementTimeout() time.Duration {
	if setting.Fold(s.ServerTimeouts) == "off" {
		return 0
	}
	return cmp.Or(s.StatementLimit, defaultStatementTimeout)
}

// LockTimeout returns the lock_timeout to set in each transaction, or 0 for none.
func (s Settings) LockTimeout() time.Duration {
	return min(cmp.Or(s.LockLimit, defaultLockTimeout), s.StatementTimeout())
}

func (s Settings) checkTimeouts(problems *setting.Problems) {
	setting.Choice(problems, varServerTimeouts, s.ServerTimeouts, "on", "off")
	check := func(variable string, limit time.Duration) {
		if limit != 0 && (limit < time.Millisecond || limit > maxTimeout) {
			problems.Add(variable, "must be from 1ms to 24 days")
		}
	}
	check(varStatementTimeout, s.StatementLimit)
	check(varLockTimeout, s.LockLimit)
	if statement := cmp.Or(s.StatementLimit, defaultStatementTimeout); s.LockLimit > statement {
		problems.Addf(varLockTimeout, "may not exceed %s (%s)", varStatementTimeout, statement)
	}
}

// resolve merges the settings into one target, which is usable only if no problem was added.
func (s Settings) resolve(problems *setting.Problems) target {
	text := strings.TrimSpace(s.ConnectionString.Reveal())
	url := strings.TrimSpace(s.JDBCURL.Reveal())
	var mode sslMode
	if strings.TrimSpace(s.SSLMode) != "" {
		mode = setting.Choice(problems, varSSLMode, sslMode(s.SSLMode), sslModes...)
	}
	if text != "" {
		return s.fromConnectionString(problems, text, mode)
	}
	if s.MaxPoolSize < 0 || s.MaxPoolSize > maxPoolSize {
		problems.Addf(varMaxPoolSize, "must be from 1 to %d", maxPoolSize)
	}
	if url == "" {
		problems.Addf(varJDBCURL, "or %s is required", varConnectionString)
		return target{}
	}

	t := readTarget(problems, varJDBCURL, url, parseURL)
	t.user = cmp.Or(s.Username, t.user)
	t.password = cmp.Or(s.Password, t.password)
	t.poolSize = cmp.Or(s.MaxPoolSize, t.poolSize)
	t.sslMode = cmp.Or(mode, t.sslMode)
	t.rootCert = cmp.Or(s.RootCertificate, t.rootCert)
	if s.RootCertificate != "" {
		t.resolveTLS(problems, varRootCertificate)
	} else {
		t.resolveTLS(problems, varJDBCURL)
	}
	if t.user == "" {
		problems.Addf(varUsername, "is required with %s", varJDBCURL)
	}
	return t
}

// fromConnectionString uses the string alone. Ignoring the other variables must not leave a
// connection less protected than they ask, so that is refused.
func (s Settings) fromConnectionString(problems *setting.Problems, text string, mode sslMode) target {
	parse := parseNpgsql
	if urlScheme.MatchString(text) {
		parse = parseURL
	}
	known := len(*problems)
	t := readTarget(problems, varConnectionString, text, parse)
	if len(*problems) > known {
		return t
	}
	t.resolveTLS(problems, varConnectionString)
	if t.user == "" {
		problems.Add(varConnectionString, "names no user")
	}
	if mode.atLeast(sslRequire) && !t.sslMode.atLeast(mode) {
		problems.Addf(varSSLMode, "is %s, but %s is used alone and asks for less: put the mode there", mode, varConnectionString)
	}
	if s.RootCertificate != "" && t.rootCert == "" && t.sslMode != sslDisable {
		problems.Addf(varRootCertificate, "is set, but %s is used alone and names no root certificate: put it there", varConnectionString)
	}
	return t
}
