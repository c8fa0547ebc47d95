package pgconf

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	npgsql = varConnectionString + "=Host=h;Username=u;"
	jdbc   = varJDBCURL + "=jdbc:postgresql://h/d?user=u&"
)

// describe gives the login, each connection that pgx would try with its protection, and the rest.
func describe(t *testing.T, environ ...string) string {
	t.Helper()
	var s Settings
	require.NoError(t, setting.Parse(&s, environ))
	pool, err := s.PoolConfig()
	require.NoError(t, err)
	c := pool.ConnConfig
	tries := []string{describeTry(c.Host, c.Port, c.TLSConfig)}
	for _, f := range c.Fallbacks {
		tries = append(tries, describeTry(f.Host, f.Port, f.TLSConfig))
	}
	return strings.TrimSpace(fmt.Sprintf("%s|%s|%s %v pool=%d %s", c.User, c.Password, c.Database, tries, pool.MaxConns, s.Schema()))
}

func TestSyntaxes(t *testing.T) {
	for want, environ := range map[string][]string{
		`u||u [h:5432/tls h:5432/plain] pool=3`: {npgsql, varJDBCURL + "=unused", varUsername + "=unused", varMaxPoolSize + "=9"},
		`u| a;"b' |d [h:6/verified] pool=7 "a", "B"`: {varConnectionString +
			`= server = h ; PORT=6;DB=d;;User Id=u;Pwd=" a;""b' " ;SSL Mode=VerifyFull;Maximum Pool Size=7;Search Path=A,"B";Pooling=true` + "\r\n"},
		`u|a=b c'|u [h:1/tls ::1:2/tls] pool=3`:     {npgsql + "Host=h:1,[::1];Port=2;Password=a=b c';SslMode=require"},
		`u||u [/run/pg:5432/plain] pool=3`:          {npgsql + "Host=/run/pg"},
		`u|p@/ +|d [h:1/tls i:5432/tls] pool=3 "s"`: {varConnectionString + "=postgres://u:p@%2F%20+@h:1,i/d?sslmode=require&options=-c%20search_path%3Ds"},
		`u|a b|d [h:5432/verified] pool=3 "s"`:      {jdbc + "password=a+b&ssl=true&currentSchema=s&prepareThreshold=0"},
		`u||d [localhost:5432/plain] pool=3`:        {varJDBCURL + "=jdbc:postgresql:d?sslmode=disable", varUsername + "=u"},
		`v| p@/ w|d [h:5432/verified] pool=9`: {
			jdbc + "password=old&sslmode=disable", varUsername + "=v\n", "POSTGRES_PASSWORD= p@/ w", varSSLMode + "=VERIFY_FULL", varMaxPoolSize + "=9",
		},
	} {
		assert.Equal(t, want, describe(t, environ...))
	}
}

func TestTLSUnderAnotherNameIsNotIgnored(t *testing.T) {
	for _, variable := range []string{"PGSSLMODE=require", "POSTGRES_SSL_MODE=VerifyFull", "POSTGRES_ROOT_CERTIFICATE=ca.pem", "PGSSLROOTCERT=system"} {
		name, _, _ := strings.Cut(variable, "=")
		for ours, connection := range map[string]string{varConnectionString: npgsql, varJDBCURL: jdbc} {
			err := setting.Parse(new(Settings), []string{connection, variable})
			require.ErrorContains(t, err, ours+" names no SSL mode")
			assert.ErrorContains(t, err, "but "+name+" asks")
			assert.Contains(t, describe(t, connection+"sslmode=prefer", variable), "plain", "it is for another client")
		}
		assert.Contains(t, describe(t, jdbc+"ssl=true", variable), "verified")
	}
	assert.Contains(t, describe(t, npgsql, "PGSSLMODE=disable", "POSTGRES_SSL_MODE="), "plain")
}

func TestRefusals(t *testing.T) {
	for want, environ := range map[string][]string{
		"or " + varConnectionString + " is required": {},
		varUsername + " is required":                 {varJDBCURL + "=jdbc:postgresql://h/d"},
		"must have the form":                         {varJDBCURL + "=jdbc:mysql://u:hush@h/d"},
		"names no user":                              {varConnectionString + "=Host=h;Password=hush"},
		"names no host":                              {varConnectionString + "=Username=u;Password=hush"},
		"libpq":                                      {varConnectionString + "=host=h user=u password=hush"},
		"Key=Value pairs":                            {npgsql + "Password=a;hush"},
		"not named here":                             {npgsql + "Password=a;hush=b"},
		`"Integrated Security" that is not`:          {npgsql + "Integrated Security=true;Password=hush"},
		`"sslfactory" that is not`:                   {jdbc + "sslfactory=a.B"},
		`"gssEncMode" that must be`:                  {jdbc + "gssEncMode=require"},
		`"options" that may hold only`:               {jdbc + "options=-c+role=hush"},
		`"currentSchema" that must be`:               {jdbc + `currentSchema=a"b`},
		`"sslmode" that must be`:                     {jdbc + "sslmode=verify"},
		"given twice":                                {jdbc + "sslmode=require&sslmode=disable"},
		"%2F":                                        {varConnectionString + "=postgres://u:hush/hush@h/d"},
		"has a port":                                 {varConnectionString + "=postgres://u:hush?hush@h/d"},
		`do not start with "?"`:                      {varJDBCURL + "=jdbc:postgresql://h/d;password=hush"},
		"%25":                                        {varConnectionString + "=postgres://u:%hush@h/d"},
		"NUL":                                        {jdbc + "password=hush%00"},
		"cannot be used":                             {npgsql + "SSL Certificate=none.crt;SSL Key=none.key;SSL Password=hush"},
		"would never check":                          {jdbc, varSSLMode + "=prefer", varRootCertificate + "=ca.pem"},
		varRootCertificate + " names a CA file":      {jdbc, varRootCertificate + "=missing.pem"},
		varRootCertificate + " is set, but":          {npgsql, varRootCertificate + "=ca.pem"},
		varSSLMode + " is verify-full, but":          {npgsql + "SSL Mode=Require", varSSLMode + "=VerifyFull"},
		varMaxPoolSize + " is set but blank":         {jdbc, varMaxPoolSize + "="},
		varMaxPoolSize + " must be at least 1":       {jdbc, varMaxPoolSize + "=0"},
		varMaxPoolSize + " must be from":             {jdbc, varMaxPoolSize + "=1001"},
		varServerTimeouts + " must be one of":        {jdbc, varServerTimeouts + "=no"},
		varStatementTimeout + " must be at least":    {jdbc, varStatementTimeout + "=0s"},
		varLockTimeout + " may not exceed":           {jdbc, varLockTimeout + "=11s"},
	} {
		err := setting.Parse(new(Settings), environ)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestTimeouts(t *testing.T) {
	for s, want := range map[*Settings][2]time.Duration{
		{}:                            {10 * time.Second, 5 * time.Second},
		{StatementLimit: time.Second}: {time.Second, time.Second},
		{ServerTimeouts: "OFF", LockLimit: time.Second}: {0, 0},
	} {
		assert.Equal(t, want, [2]time.Duration{s.StatementTimeout(), s.LockTimeout()})
	}
}

func TestDefaultsHoldWhateverThePGVariablesSay(t *testing.T) {
	for _, name := range strings.Fields(`HOST PORT DATABASE USER PASSWORD PASSFILE APPNAME CONNECT_TIMEOUT SSLMODE SSLKEY
		SSLCERT SSLCERTMODE SSLSNI SSLROOTCERT SSLPASSWORD SSLNEGOTIATION TARGETSESSIONATTRS SERVICE SERVICEFILE TZ
		OPTIONS MINPROTOCOLVERSION MAXPROTOCOLVERSION CHANNELBINDING REQUIREAUTH`) {
		t.Setenv("PG"+name, "stray")
	}
	assert.Equal(t, `u||d [h:5432/tls h:5432/plain] pool=3 "s"`, describe(t, jdbc+"currentSchema=s"))

	config, err := Settings{JDBCURL: "jdbc:postgresql://h/d?currentSchema=s", Username: "u"}.PoolConfig()
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"application_name": "waybill"}, config.ConnConfig.RuntimeParams)
	assert.Equal(t, pgx.QueryExecModeExec, config.ConnConfig.DefaultQueryExecMode)
	assert.Equal(t, 5*time.Second, config.ConnConfig.ConnectTimeout)
}

// Any password survives each syntax's quoting, and no text makes a parser panic.
func FuzzConnectionString(f *testing.F) {
	for _, seed := range []string{`a;b="c' @/?&+%`, "Host=h;Username=u;Search Path='a,b'", "postgres://u:p@h:1,[::1]/d?ssl"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Settings{ConnectionString: setting.Secret(text)}.Schema()
		if strings.Contains(text, "\x00") {
			return
		}
		for _, quoted := range []string{
			`Host=h;Username=u;Password="` + strings.ReplaceAll(text, `"`, `""`) + `"`,
			"postgres://" + url.UserPassword("u", text).String() + "@h/d",
			"jdbc:postgresql://h/d?user=u&password=" + url.QueryEscape(text),
		} {
			config, err := Settings{ConnectionString: setting.Secret(quoted)}.PoolConfig()
			require.NoError(t, err)
			require.Equal(t, text, config.ConnConfig.Password)
		}
	})
}

func FuzzSearchPath(f *testing.F) {
	f.Add(` A, "b""c,d" ,$user`)
	f.Fuzz(func(t *testing.T, list string) {
		if quoted, err := quoteSearchPath(list); err == nil {
			again, err := quoteSearchPath(quoted)
			require.NoError(t, err)
			require.Equal(t, quoted, again)
		}
	})
}

func describeTry(host string, port uint16, config *tls.Config) string {
	protection := "verified"
	if config == nil {
		protection = "plain"
	} else if config.InsecureSkipVerify {
		protection = "tls"
	}
	return fmt.Sprintf("%s:%d/%s", host, port, protection)
}
