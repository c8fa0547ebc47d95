package pgconf

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/certs"
)

func save(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func file(t *testing.T, text string) string {
	t.Helper()
	return save(t, filepath.Join(t.TempDir(), "secret"), text)
}

func openPool(t *testing.T, s Settings) *pgxpool.Pool {
	t.Helper()
	config, err := s.PoolConfig()
	require.NoError(t, err)
	config.ConnConfig.ConnectTimeout = 0 // the machine may be slow
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func userOfNewConnection(t *testing.T, pool *pgxpool.Pool) (user string) {
	t.Helper()
	pool.Reset()
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT current_user::text").Scan(&user))
	return user
}

// nextLogin returns a function that gives the login of a pool's next connection, or why it has none.
func nextLogin(t *testing.T, s Settings) func() string {
	t.Helper()
	pool, err := s.PoolConfig()
	require.NoError(t, err)
	return func() string {
		c := pool.ConnConfig.Copy()
		if err := pool.BeforeConnect(t.Context(), c); err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%s:%s@%s/%s", c.User, c.Password, c.Host, c.Database)
	}
}

func TestFilesGiveTheLogin(t *testing.T) {
	password := varPassword + "_FILE=" + file(t, "\uFEFF p w\r\n")
	for _, environ := range [][]string{
		{jdbc + "password=old", password},
		{varJDBCURL + "_FILE=" + file(t, "jdbc:postgresql://h/d\n"), varUsername + "_FILE=" + file(t, "u\n"), password},
		{npgsql + "Database=d", password, varPassword + "=unused"},
		{varConnectionString + "_FILE=" + file(t, "postgres://u:%20p%20w@h/d\r\n"), varJDBCURL + "=unused"},
	} {
		assert.Contains(t, describe(t, environ...), "u| p w|d [h:5432", environ)
	}
}

func TestBadFiles(t *testing.T) {
	hush := file(t, "hush")
	for want, environ := range map[string][]string{
		"POSTGRES_PASSWORD_FILE and POSTGRES_PASSWORD are both set: keep one":                        {jdbc, varPassword + "=hush", varPassword + "_FILE=" + hush},
		"POSTGRES_PASSWORD_FILE is set, but POSTGRES_CONNECTION_STRING has a password too: keep one": {npgsql + "Password=hush", varPassword + "_FILE=" + hush},
		"POSTGRES_USERNAME_FILE is set, but POSTGRES_CONNECTION_STRING names a user too: keep one":   {npgsql, varUsername + "_FILE=" + hush},
		"POSTGRES_CONNECTION_STRING_FILE cannot be read: no such file or directory":                  {varConnectionString + "_FILE=postgres://u:hush@h/d"},
		"POSTGRES_CONNECTION_STRING_FILE names no user":                                              {varConnectionString + "_FILE=" + file(t, "Host=h;Password=hush")},
	} {
		assert.EqualError(t, setting.Parse(new(Settings), environ), "invalid settings:\n  "+want)
	}
}

func TestOnlyTheLoginOfAConnectionStringChanges(t *testing.T) {
	var log strings.Builder
	path := file(t, "postgres://u:hush1@h/d")
	next := nextLogin(t, WithLog(Settings{ConnectionStringFile: path}, slog.New(slog.NewTextHandler(&log, nil))))
	for _, text := range []string{"postgres://v:hush2@h/d", "", "postgres://v:hush", "postgres://w:hush3@other/d", "postgres://w:hush3@h/other"} {
		save(t, path, text)
		assert.Equal(t, "v:hush2@h/d", next(), text)
	}
	assert.Contains(t, log.String(), "another server or database, which takes a restart")
	assert.NotContains(t, log.String(), "hush")
}

func TestARewrittenConnectionStringCannotWeakenTLS(t *testing.T) {
	bundle, err := certs.New()
	require.NoError(t, err)
	ca := "&sslrootcert=" + file(t, string(bundle.CAPEM))
	for _, c := range []struct{ first, then, want string }{
		{"?sslmode=verify-full", "", "old"},
		{"?sslmode=verify-full" + ca, "?sslmode=verify-ca" + ca, "old"},
		{"?sslmode=require" + ca, "?sslmode=require", "old"},
		{"?sslmode=verify-ca" + ca, "?sslmode=require" + ca, "new"},
		{"", "?sslmode=verify-full", "new"},
	} {
		path := file(t, "postgres://u:old@h/d"+c.first)
		next := nextLogin(t, WithLog(Settings{ConnectionStringFile: path}, slog.New(slog.DiscardHandler)))
		save(t, path, "postgres://u:new@h/d"+c.then)
		assert.Equal(t, "u:"+c.want+"@h/d", next(), c)
	}
}

func TestCredentialsCallback(t *testing.T) {
	var user string
	var failure error
	s := Settings{ConnectionString: "postgres://u:old@h/d", Credentials: func(ctx context.Context) (string, string, error) {
		_, bounded := ctx.Deadline()
		assert.True(t, bounded)
		return user, "token", failure
	}}
	assert.Equal(t, "u:token@h/d", nextLogin(t, s)())

	s.ConnectionString = "postgres://h/d"
	next := nextLogin(t, s)
	assert.Contains(t, next(), "neither the callback nor the settings name a user")
	user = "v"
	assert.Equal(t, "v:token@h/d", next())
	failure = errors.New("sealed")
	assert.Equal(t, "get the Postgres credentials: sealed", next())
}

func TestPastedURLsAreExplained(t *testing.T) {
	const url = "postgresql://u:hush@h/d?sslmode=require"
	for cause, texts := range map[string][]string{
		"is a psql command":    {"psql '%s'", `psql "%s"`, "psql %s", "$ psql -d %s", "PGPASSWORD=hush psql -h h -U u # %s"},
		"has quotes":           {"'%s'", `"%s"`, `"%s`, "`%s`", "“%s”", "<%s>", `"jdbc:%s"`},
		"has a name in front":  {"DATABASE_URL=%s", "export DB='%s'", `$env:DB = "%s"`, "spring.datasource.url=jdbc:%s", "url: %s"},
		"names a driver":       {"postgresql+asyncpg://u:hush@h/d#%s"},
		"must have the form p": {"r2dbc:%s", "mysql://u:hush@h/d?%s"},
		"has a line break":     {"%s\nOTHER=hush"},
	} {
		for _, text := range texts {
			given := setting.Secret(fmt.Sprintf(text, url))
			for _, s := range []Settings{{ConnectionString: given}, {JDBCURL: given, Username: "u"}} {
				err := s.Validate()
				require.ErrorContains(t, err, cause, text)
				assert.NotContains(t, err.Error(), "hush")
			}
		}
	}
	assert.Contains(t, describe(t, varConnectionString+"=\uFEFF"+url), "u|hush|d")
	assert.Contains(t, describe(t, npgsql+"Password=psql postgres://a"), "u|psql postgres://a|")
}
