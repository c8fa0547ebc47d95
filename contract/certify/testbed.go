package certify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/localstack/pgserver"
)

// setupTimeout bounds the making or removing of servers, databases and topics.
const setupTimeout = 2 * time.Minute

// A testbed is what the instances of one run share: the servers and the adapter's login.
type testbed struct {
	opts       Options
	validators validators
	logDir     string

	brokers []string
	kafka   *kgo.Client
	admin   *kadm.Client

	db             *pgxpool.Pool
	postgres       *pgx.ConnConfig
	postgresTLS    url.Values
	role, password string

	undo []func(context.Context) error
}

// unique returns 60 random bits as lower-case letters and digits.
func unique() string { return strings.ToLower(rand.Text()[:12]) }

func openTestbed(ctx context.Context, opts Options) (*testbed, error) {
	s := &testbed{opts: opts, brokers: opts.Brokers, logDir: opts.LogDir, role: "certify_" + unique(), password: rand.Text()}
	var err error
	s.validators, err = compileSchemas()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	for _, open := range []func(context.Context) error{s.openLogDir, s.openKafka, s.openPostgres, s.createRole} {
		if err := open(ctx); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func (s *testbed) onClose(undo func() error) {
	s.undo = append(s.undo, func(context.Context) error { return undo() })
}

func (s *testbed) close() error { return runCleanups(s.undo) }

// runCleanups removes what was made, last first, even after an interrupt.
func runCleanups(undo []func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), setupTimeout)
	defer cancel()
	var problems []error
	for _, step := range slices.Backward(undo) {
		if err := step(ctx); err != nil {
			problems = append(problems, fmt.Errorf("clean up: %w", err))
		}
	}
	return errors.Join(problems...)
}

func (s *testbed) openLogDir(context.Context) (err error) {
	if s.logDir != "" {
		return os.MkdirAll(s.logDir, 0o750)
	}
	s.logDir, err = os.MkdirTemp("", "waybill-certify-")
	if err == nil {
		s.onClose(func() error { return os.RemoveAll(s.logDir) })
	}
	return err
}

func (s *testbed) openKafka(ctx context.Context) (err error) {
	if len(s.brokers) == 0 {
		broker, err := fakekafka.Start(fakekafka.Config{})
		if err != nil {
			return fmt.Errorf("start a broker: %w", err)
		}
		s.onClose(func() error {
			broker.Close()
			return nil
		})
		s.brokers = []string{broker.Addr()}
	}
	s.kafka, err = newKafkaClient(s.brokers)
	if err != nil {
		return fmt.Errorf("the Kafka brokers: %w", err)
	}
	s.onClose(func() error {
		s.kafka.Close()
		return nil
	})
	s.admin = kadm.NewClient(s.kafka)
	if err := s.kafka.Ping(ctx); err != nil {
		return fmt.Errorf("reach Kafka at %s: %w", strings.Join(s.brokers, ","), err)
	}
	return nil
}

func (s *testbed) openPostgres(ctx context.Context) error {
	address := strings.TrimSpace(s.opts.PostgresURL)
	if address == "" {
		server, err := pgserver.Start(ctx, pgserver.Config{Fast: true, Settings: map[string]string{"max_connections": "500"}})
		if err != nil {
			return fmt.Errorf("start Postgres: %w", err)
		}
		s.onClose(server.Close)
		address = server.URL("postgres")
	}
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(parsed.Scheme, "postgres") || parsed.Hostname() == "" {
		// The parser's own error would quote the password.
		return errors.New("the Postgres server must be given as postgres://user:password@host:port/database")
	}
	s.postgresTLS = url.Values{}
	for _, name := range []string{"sslmode", "sslrootcert"} {
		if values, ok := parsed.Query()[name]; ok {
			s.postgresTLS[name] = values
		}
	}
	s.db, err = pgxpool.New(context.WithoutCancel(ctx), address)
	if err != nil {
		return err
	}
	s.onClose(func() error {
		s.db.Close()
		return nil
	})
	s.postgres = s.db.Config().ConnConfig
	return s.db.Ping(ctx)
}

// createRole makes the adapter's login. Membership in it lets a login that is no
// superuser see and end the adapter's connections.
func (s *testbed) createRole(ctx context.Context) error {
	if _, err := s.db.Exec(ctx, fmt.Sprintf("CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s'; GRANT %[1]s TO CURRENT_USER", s.role, s.password)); err != nil {
		return fmt.Errorf("create a role for the adapter (the Postgres login needs CREATEROLE and CREATEDB): %w", err)
	}
	s.undo = append(s.undo, func(ctx context.Context) error {
		_, err := s.db.Exec(ctx, "DROP ROLE "+s.role)
		return err
	})
	return nil
}
