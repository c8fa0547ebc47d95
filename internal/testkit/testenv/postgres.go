package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/migrations"
)

// DB is one test's database, as one role sees it.
type DB struct {
	Name string        // the database
	URL  string        // postgres://, with the role's password
	Pool *pgxpool.Pool // closed when the test ends
}

// Database creates an empty database, which is dropped when the test ends, and
// returns it as its owner, a superuser.
func Database(t testing.TB) *DB {
	t.Helper()
	return copyDatabase(t, "template0")
}

// Encoded is Database in a server encoding such as LATIN1.
func Encoded(t testing.TB, encoding string) *DB {
	t.Helper()
	return copyDatabase(t, "template0 LOCALE 'C' ENCODING "+encoding)
}

// Migrated is Database with the tables that migrations.Up makes. A test binary
// migrates once, and each test gets a copy.
func Migrated(t testing.TB, options migrations.Options) *DB {
	t.Helper()
	template, err := shared.template(options)
	require.NoError(t, err)
	return copyDatabase(t, template)
}

func copyDatabase(t testing.TB, template string) *DB {
	t.Helper()
	admin, err := shared.adminURL()
	require.NoError(t, err)
	u, err := url.Parse(admin)
	if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		t.Fatalf("%s must be a postgres:// URL", PostgresVariable)
	}
	name := Name("waybill_test_")
	// Copying the files takes half the CPU of the default, which logs every page.
	require.NoError(t, exec(admin, "CREATE DATABASE "+name+" TEMPLATE "+template+" STRATEGY FILE_COPY"))
	t.Cleanup(func() { require.NoError(t, shared.drop(name)) })
	u.Path = "/" + name
	return open(t, name, u.String())
}

// runtimeGrants gives a role what a running adapter may do, and no more.
const runtimeGrants = `
DO $$
DECLARE r record;
BEGIN
	FOR r IN
		SELECT oid::regclass AS name, relnamespace::regnamespace AS schema,
			CASE WHEN relkind = 'S' THEN 'USAGE'
				WHEN relname LIKE 'bip\_%%' THEN 'SELECT, INSERT, UPDATE'
				ELSE 'SELECT, INSERT, UPDATE, DELETE' END AS rights
		FROM pg_class WHERE relname ~ '^(bip|waybill)_' AND relkind IN ('r', 'p', 'v', 'S')
	LOOP
		EXECUTE format('GRANT USAGE ON SCHEMA %%s TO %[1]s', r.schema);
		EXECUTE format('GRANT %%s ON %%s TO %[1]s', r.rights, r.name);
	END LOOP;
END $$`

// Restricted returns the database as a new login with a running adapter's
// rights: SELECT, INSERT and UPDATE on bip_*, DELETE too on waybill_*, and no
// DDL. Only tables that exist are covered, so migrate first.
func (db *DB) Restricted(t testing.TB) *DB {
	t.Helper()
	role, password := Name("waybill_test_role_"), rand.Text()
	require.NoError(t, exec(db.URL, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD %s", role, quickSecret(password))))
	t.Cleanup(func() { require.NoError(t, exec(db.URL, fmt.Sprintf("DROP OWNED BY %[1]s; DROP ROLE %[1]s", role))) })
	require.NoError(t, exec(db.URL, fmt.Sprintf(runtimeGrants, role)))
	u, err := url.Parse(db.URL)
	require.NoError(t, err)
	u.User = url.UserPassword(role, password)
	return open(t, db.Name, u.String())
}

// Addr returns the server's host and port, as the target for a proxy.
func (db *DB) Addr() string {
	conn := db.Pool.Config().ConnConfig
	return net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port)))
}

// URLVia returns URL with another host and port, such as a proxy's.
func (db *DB) URLVia(addr string) string {
	u, _ := url.Parse(db.URL) // Database built it from a parsed URL
	u.Host = addr
	return u.String()
}

func open(t testing.TB, name, url string) *DB {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return &DB{Name: name, URL: url, Pool: pool}
}

// exec runs SQL on a connection of its own, so that it works whatever the
// test has done to its pool.
func exec(url, sql string) error {
	ctx, cancel := patient()
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, sql)
	return err
}
