package testenv

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
)

// StartPostgres starts a temporary cluster with room for many tests at once.
func StartPostgres(ctx context.Context) (*pgserver.Server, error) {
	server, err := pgserver.Start(ctx, pgserver.Config{Fast: true, Settings: map[string]string{"max_connections": "500"}})
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, server.URL("postgres"))
	if err == nil {
		_, err = conn.Exec(ctx, "ALTER ROLE CURRENT_USER PASSWORD "+quickSecret(conn.Config().Password))
		err = errors.Join(err, conn.Close(ctx))
	}
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

// quickSecret returns a random password's SCRAM secret (RFC 5803) as an SQL literal.
// It has one round in place of 4,096, which are slow under the race detector.
func quickSecret(password string) string {
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	salt, encode := rand.Text(), base64.StdEncoding.EncodeToString
	salted := sign([]byte(password), salt+"\x00\x00\x00\x01")
	stored := sha256.Sum256(sign(salted, "Client Key"))
	return fmt.Sprintf("'SCRAM-SHA-256$1:%s$%s:%s'", encode([]byte(salt)), encode(stored[:]), encode(sign(salted, "Server Key")))
}

// cluster is the Postgres server that a test binary shares.
type cluster struct {
	managed bool // Main will call close
	once    sync.Once
	server  *pgserver.Server // nil unless we started it
	url     string
	err     error
}

var shared cluster

func (c *cluster) adminURL() (string, error) {
	c.once.Do(func() {
		if !c.managed {
			c.err = errors.New("this package needs `func TestMain(m *testing.M) { testenv.Main(m) }`")
			return
		}
		if c.url = strings.TrimSpace(os.Getenv(PostgresVariable)); c.url != "" {
			return
		}
		if c.server, c.err = StartPostgres(context.Background()); c.err == nil {
			c.url = c.server.URL("postgres")
		}
	})
	return c.url, c.err
}

func (c *cluster) close() error {
	if c.server == nil {
		return nil
	}
	return c.server.Close()
}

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
	admin, err := shared.adminURL()
	require.NoError(t, err)
	u, err := url.Parse(admin)
	if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		t.Fatalf("%s must be a postgres:// URL", PostgresVariable)
	}
	name := Name("waybill_test_")
	execOnce(t, admin, "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() { execOnce(t, admin, "DROP DATABASE "+name+" WITH (FORCE)") })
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
	execOnce(t, db.URL, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD %s", role, quickSecret(password)))
	t.Cleanup(func() { execOnce(t, db.URL, fmt.Sprintf("DROP OWNED BY %[1]s; DROP ROLE %[1]s", role)) })
	execOnce(t, db.URL, fmt.Sprintf(runtimeGrants, role))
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

// execOnce runs SQL on a connection of its own, so that it works whatever the
// test has done to its pool.
func execOnce(t testing.TB, url, sql string) {
	t.Helper()
	ctx, cancel := patient()
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, sql)
	require.NoError(t, err)
}
