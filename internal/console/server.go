package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/admin"
	"github.com/waybill-go/waybill/admin/limit"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/config/pgconf"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/runtime/duties"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/replay"
)

// Server is a console with its connections.
type Server struct {
	addr      string
	site      *site
	db        *journal.DB
	broker    *broker.Client
	directory *replay.Directory
	// waiting says why the store has not passed its check yet.
	waiting atomic.Pointer[string]
}

// New takes settings that have been validated. It dials nothing; call [Server.Run] once.
func New(settings Settings, log *slog.Logger) (*Server, error) {
	s := &Server{addr: settings.HTTPAddr, site: &site{log: log, signInLogLimit: rate.Sometimes{First: 10, Interval: 10 * time.Second}}}
	s.waiting.Store(new("starting"))
	var err error
	s.site.cookies, err = newCookies(settings, log)
	if err != nil {
		return nil, err
	}
	s.site.signIn, err = settings.newSignIn(log)
	if err != nil {
		return nil, err
	}
	schemas, err := settings.SchemaRegistry.Format()
	if err != nil {
		return nil, err
	}
	s.site.hasRegistry = schemas != nil
	if err := s.connect(settings); err != nil {
		return nil, err
	}
	s.site.db = s.db
	s.site.gate = limit.NewGate(maxFormBytes)
	s.directory = replay.NewDirectory(replay.DirectoryConfig{
		DB: s.db, Broker: s.broker, TopicPattern: settings.TopicPattern, DLQTopic: settings.DLQTopic, Format: schemas, Logger: log,
	})
	s.site.api, err = admin.New(admin.Config{Settings: settings.Admin, Directory: s.directory, Logger: log})
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *Server) connect(settings Settings) error {
	postgres := pgconf.WithLog(settings.Postgres, s.site.log)
	pool, err := postgres.PoolConfig()
	if err != nil {
		return err
	}
	connection, err := settings.Kafka.Connection("waybill-console", s.site.log)
	if err != nil {
		return err
	}
	s.broker, err = broker.New(connection, nil)
	if err != nil {
		return err
	}
	s.db, err = journal.Open(pool, journal.Options{
		SearchPath: postgres.Schema(), StatementTimeout: postgres.StatementTimeout(), LockTimeout: postgres.LockTimeout(),
	})
	if err != nil {
		s.broker.Close()
	}
	return err
}

func (s *Server) close() {
	s.broker.Close()
	s.db.Close()
}

// SignInLink returns the path of a link that signs one browser in with the token,
// at this replica. The link does not hold the token, and is worthless once used.
func (s *Server) SignInLink(token string) string {
	code := rand.Text()
	s.site.tickets.Store(code, token)
	return "/sign-in#" + code
}

// Run serves, runs bulk jobs and keeps the counts until ctx ends. It waits out
// any outage of Kafka or Postgres, at startup too.
func (s *Server) Run(ctx context.Context) error {
	const shutdownTimeout = 5 * time.Second
	defer s.close()
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return fmt.Errorf("WAYBILL_HTTP_ADDR: %w", err)
	}
	server := &http.Server{
		Handler: s.handler(), ReadTimeout: 30 * time.Second, WriteTimeout: 3 * time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(s.site.log.Handler(), slog.LevelWarn),
	}
	s.site.log.InfoContext(ctx, "serving the console", "addr", listener.Addr().String())
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	tasks.Go(func() error {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	})
	tasks.Go(func() error {
		if err := s.checkStore(ctx); err != nil {
			return err
		}
		duties.MaintainAll(ctx, s.directory, s.site.log)
		return nil
	})
	return tasks.Wait()
}

// checkStore returns nil once the store fits, or ctx has ended.
func (s *Server) checkStore(ctx context.Context) (fatal error) {
	lines := rate.Sometimes{Interval: 10 * time.Second}
	_ = backoff.Until(ctx, func() error { // it fails only when ctx ends
		_, err := s.db.Check(ctx, journal.Needs{Ledger: true})
		_, mismatch := errors.AsType[*journal.MismatchError](err)
		switch {
		case mismatch:
			fatal = err
		case err != nil:
			reason := "postgres: " + contract.ErrorText(err.Error())
			s.waiting.Store(&reason)
			lines.Do(func() { s.site.log.ErrorContext(ctx, "waiting for the message store", "error", reason) })
			return err
		case !s.db.Features().Operations:
			fatal = errors.New("the store has only the contract's tables: `waybill migrate` adds those that the console needs")
		}
		return nil
	})
	return fatal
}

func (s *Server) handler() http.Handler {
	pages := s.site.handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/admin" || strings.HasPrefix(path, "/admin/"):
			// The API is not behind a ServeMux, which would clean its paths and so change ids such as
			// "a//b". It ignores cookies, so another site cannot call it in a user's name.
			s.site.api.ServeHTTP(w, r)
		case path == "/readyz" && !s.db.Checked():
			http.Error(w, "not ready: "+*s.waiting.Load(), http.StatusServiceUnavailable)
		case path == "/healthz" || path == "/readyz":
			fmt.Fprintln(w, "ok")
		default:
			pages.ServeHTTP(w, r)
		}
	})
}
