package testenv

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/localstack/pgserver"
	"github.com/waybill-go/waybill/migrations"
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

	mu        sync.Mutex
	templates map[migrations.Options]string // database names
}

var shared = cluster{templates: map[migrations.Options]string{}}

func (c *cluster) adminURL() (string, error) {
	c.once.Do(func() {
		if !c.managed {
			c.err = errors.New("this package needs `func TestMain(m *testing.M) { testenv.Main(m) }`")
			return
		}
		c.url = strings.TrimSpace(os.Getenv(PostgresVariable))
		if c.url != "" {
			return
		}
		c.server, c.err = StartPostgres(context.Background())
		if c.err == nil {
			c.url = c.server.URL("postgres")
		}
	})
	return c.url, c.err
}

// template returns the name of a database that has been migrated with the options.
// Nothing stays connected to it, or Postgres would refuse to copy it.
func (c *cluster) template(options migrations.Options) (string, error) {
	admin, err := c.adminURL()
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if name, ok := c.templates[options]; ok {
		return name, nil
	}
	config, err := pgx.ParseConfig(admin)
	if err != nil {
		return "", err
	}
	config.Database = Name("waybill_template_")
	if err := exec(admin, "CREATE DATABASE "+config.Database+" TEMPLATE template0"); err != nil {
		return "", err
	}
	ctx, cancel := patient()
	defer cancel()
	if err := migrations.Up(ctx, config, options); err != nil {
		return "", errors.Join(err, c.drop(config.Database))
	}
	c.templates[options] = config.Database
	return config.Database, nil
}

func (c *cluster) drop(database string) error {
	return exec(c.url, "DROP DATABASE "+database+" WITH (FORCE)")
}

func (c *cluster) close() (err error) {
	if c.server != nil {
		return c.server.Close()
	}
	for _, name := range c.templates {
		err = errors.Join(err, c.drop(name))
	}
	return err
}
