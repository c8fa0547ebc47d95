// Package pgserver runs a private PostgreSQL cluster on loopback.
//
// It uses the binaries in the folder that WAYBILL_PG_BIN names, or else an
// installed PostgreSQL 15 or newer, or else downloads one. The cluster takes
// only its random password. Started by root, it runs as an unprivileged user.
package pgserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/localstack"
)

// User is the cluster's superuser.
const User = "postgres"

// Config describes a cluster. The zero value is a durable cluster in a
// temporary folder, on a free port.
type Config struct {
	// Dir holds the data, the password and postgres.log, and is reused if it
	// has a cluster. Empty means a temporary folder, which Close removes.
	Dir string
	// Port is the loopback port. Zero picks a free one.
	Port int
	// Fast turns fsync and full-page writes off. Commits still survive Crash,
	// but not a crash of the machine.
	Fast bool
	// Settings are server settings by name, such as max_connections.
	Settings map[string]string
}

// Server is a cluster. Stop, Crash, Restart and Close must not be called
// concurrently with one another.
type Server struct {
	cfg      Config
	dir      localstack.WorkDir
	bin      string
	owner    *syscall.Credential // nil unless we are root
	password string
	process  *localstack.Process
}

// Start creates the cluster if need be, and returns when it takes connections.
// ctx bounds the start only; the server runs until Stop or Close.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	dir, err := localstack.OpenWorkDir(cfg.Dir, "postgres")
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, dir: dir}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare Postgres: %w", err), s.Close())
	}
	if err := s.Restart(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Port returns the loopback port.
func (s *Server) Port() int { return s.cfg.Port }

// Addr returns the host and port.
func (s *Server) Addr() string { return localstack.Addr(s.cfg.Port) }

// Password returns the password of User.
func (s *Server) Password() string { return s.password }

// URL returns the superuser's connection URL for a database. The database
// "postgres" always exists.
func (s *Server) URL(database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(User, s.password),
		Host:     s.Addr(),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// EnsureDatabase creates a database unless it exists.
func (s *Server) EnsureDatabase(ctx context.Context, name string) error {
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	var exists bool
	err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", name).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
	return err
}

// Stop disconnects the clients and shuts down cleanly. The data stays.
func (s *Server) Stop() error { return s.process.Stop(syscall.SIGINT) }

// Crash ends the server with no checkpoint (an immediate shutdown), so that the
// next start has to recover from the write-ahead log.
func (s *Server) Crash() error { return s.process.Abort() }

// Close stops the server and removes its folder if that is temporary.
func (s *Server) Close() error { return errors.Join(s.Stop(), s.dir.Close()) }

// Restart stops the server if it is running, and starts it on the same data
// and port.
func (s *Server) Restart(ctx context.Context) error {
	if err := s.Stop(); err != nil {
		return err
	}
	if err := s.launch(ctx); err != nil {
		return fmt.Errorf("start Postgres: %w", err)
	}
	return nil
}

func (s *Server) prepare(ctx context.Context) error {
	cluster := s.dir.Path("cluster")
	version, err := os.ReadFile(filepath.Join(cluster, "data", "PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	major, _ := strconv.Atoi(strings.TrimSpace(string(version))) // zero for a new cluster
	s.bin, err = findBinaries(ctx, major)
	if err != nil {
		return err
	}
	s.owner, err = clusterOwner(cluster)
	if err != nil {
		return err
	}
	if err := localstack.BuildOnce(cluster, func(staging string) error { return s.initCluster(ctx, staging) }); err != nil {
		return err
	}
	password, err := os.ReadFile(filepath.Join(cluster, "password"))
	if err != nil {
		return err
	}
	s.password = strings.TrimSpace(string(password))
	if s.cfg.Port == 0 {
		s.cfg.Port, err = localstack.FreePort()
	}
	return err
}

func (s *Server) initCluster(ctx context.Context, cluster string) error {
	passwordFile := filepath.Join(cluster, "password")
	if err := os.WriteFile(passwordFile, []byte(rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	if err := s.handOver(passwordFile, cluster); err != nil {
		return err
	}
	cmd, base, release, err := s.command("initdb", cluster)
	if err != nil {
		return err
	}
	defer release()
	cmd.Args = append(cmd.Args, "--pgdata", base+"/data", "--pwfile", base+"/password",
		"--username", User, "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	if s.cfg.Fast {
		cmd.Args = append(cmd.Args, "--no-sync")
	}
	return localstack.RunProcess(ctx, cmd, s.dir.Path("postgres.log"), syscall.SIGQUIT)
}

func (s *Server) launch(ctx context.Context) error {
	// Otherwise the probe could take another server on this port for ours.
	if err := localstack.CheckPort(s.cfg.Port); err != nil {
		return err
	}
	cmd, base, release, err := s.command("postgres", s.dir.Path("cluster"))
	if err != nil {
		return err
	}
	defer release()
	cmd.Args = append(cmd.Args, "-D", base+"/data")
	for name, value := range s.settings() {
		cmd.Args = append(cmd.Args, "-c", name+"="+value)
	}
	s.process, err = localstack.StartProcess(cmd, s.dir.Path("postgres.log"), syscall.SIGQUIT)
	if err != nil {
		return err
	}
	return s.process.WaitReady(ctx, func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, s.URL("postgres"))
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

func (s *Server) settings() map[string]string {
	settings := map[string]string{
		"listen_addresses":        "127.0.0.1",
		"port":                    strconv.Itoa(s.cfg.Port),
		"unix_socket_directories": "",
	}
	if s.cfg.Fast {
		settings["fsync"], settings["full_page_writes"] = "off", "off"
	}
	maps.Copy(settings, s.cfg.Settings)
	return settings
}
