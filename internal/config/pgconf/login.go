package pgconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// credentialsTimeout bounds one call of [Settings.Credentials], which holds a place in the pool.
const credentialsTimeout = 15 * time.Second

// sources are the settings that may come from a file, and so may change while a pool is open.
type sources struct {
	address, user, password *setting.Source
}

// addressVariable returns the connection string if that is set, or else the JDBC URL.
func (s Settings) addressVariable() setting.SecretVariable {
	text := setting.SecretVariable{Name: varConnectionString, Value: trim(s.ConnectionString), File: s.ConnectionStringFile}
	if text.IsSet() {
		return text
	}
	return setting.SecretVariable{Name: varJDBCURL, Value: trim(s.JDBCURL), File: s.JDBCURLFile}
}

func (s Settings) open(problems *setting.Problems) sources {
	address := s.addressVariable()
	user := setting.SecretVariable{Name: varUsername, File: s.UsernameFile}
	password := setting.SecretVariable{Name: varPassword, File: s.PasswordFile, Verbatim: true}
	if address.Name == varJDBCURL {
		user.Value = setting.Secret(s.Username)
		password.Value = s.Password
	}
	open := func(variable setting.SecretVariable) *setting.Source {
		variable.Log = s.log
		return variable.Open(problems)
	}
	return sources{open(address), open(user), open(password)}
}

// login brings the user, the password and the certificates of each new connection up to date.
type login struct {
	settings Settings
	sources  sources
	// first is what the settings said when the pool was configured.
	first target

	mu sync.Mutex
	// current is the last configuration that was good.
	current *pgx.ConnConfig
	fault   string
}

// apply is a pool's BeforeConnect.
func (l *login) apply(ctx context.Context, config *pgx.ConnConfig) error {
	current := l.refresh()
	config.User = current.User
	config.Password = current.Password
	config.TLSConfig = current.TLSConfig
	config.Fallbacks = current.Fallbacks
	if l.settings.Credentials == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	user, password, err := l.settings.Credentials(ctx)
	if err != nil {
		// Wrapped, an error of the callback's own database would be taken for the journal's.
		return errors.New("get the Postgres credentials: " + err.Error())
	}
	config.User = cmp.Or(user, config.User)
	config.Password = password
	if config.User == "" {
		return errors.New("get the Postgres credentials: neither the callback nor the settings name a user")
	}
	return nil
}

// refresh reads the files again. While they are unusable, as a certificate is when only its key has
// been replaced so far, it returns what they last said.
func (l *login) refresh() *pgx.ConnConfig {
	l.mu.Lock()
	defer l.mu.Unlock()
	config, err := l.read()
	if err == nil {
		l.current = config
		l.fault = ""
	} else if err.Error() != l.fault {
		l.fault = err.Error()
		cmp.Or(l.settings.log, slog.Default()).Warn("the Postgres login is not renewed from its files", "cause", l.fault)
	}
	return l.current
}

func (l *login) read() (*pgx.ConnConfig, error) {
	var problems setting.Problems
	t := l.settings.resolve(&problems, l.sources)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	// What a replica holds in memory is true of one journal only.
	if !slices.Equal(t.hosts, l.first.hosts) || !slices.Equal(t.ports, l.first.ports) || t.database != l.first.database {
		return nil, fmt.Errorf("%s now names another server or database, which takes a restart", t.variable)
	}
	// A file that is cut short, or written from another template, most often lacks its parameters.
	if was, now := l.first.effectiveMode(), t.effectiveMode(); !now.atLeast(was) {
		return nil, fmt.Errorf("%s now has the SSL mode %s in place of %s, which takes a restart", t.variable, now, was)
	}
	config, err := t.poolConfig()
	if err != nil {
		return nil, err
	}
	return config.ConnConfig, nil
}
