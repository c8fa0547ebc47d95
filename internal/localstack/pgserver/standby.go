package pgserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/internal/localstack"
)

// StartStandby copies the cluster, and runs the copy with the same settings in a
// temporary folder, on a free port. It streams from addr, which is the server's own or
// that of a proxy. This needs pg_basebackup, which a downloaded Postgres lacks.
func (s *Server) StartStandby(ctx context.Context, addr string) (*Server, error) {
	// The PATH may have links to only some of the programs.
	postgres, err := filepath.EvalSymlinks(filepath.Join(s.bin, "postgres"))
	if err != nil {
		return nil, err
	}
	dir, err := localstack.OpenWorkDir("", "postgres")
	if err != nil {
		return nil, err
	}
	cfg := Config{Fast: s.cfg.Fast, Settings: s.cfg.Settings}
	standby := &Server{cfg: cfg, dir: dir, bin: filepath.Dir(postgres), owner: s.owner, password: s.password}
	standby.cfg.Port, err = localstack.FreePort()
	if err == nil {
		err = standby.copyCluster(ctx, addr)
	}
	if err == nil {
		err = standby.launch(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a Postgres standby: %w", err), standby.Close())
	}
	return standby, nil
}

func (s *Server) copyCluster(ctx context.Context, addr string) error {
	cluster := s.dir.Path("cluster")
	if err := os.Mkdir(cluster, 0o700); err != nil {
		return err
	}
	if err := s.handOver(cluster); err != nil {
		return err
	}
	cmd, base, release, err := s.command("pg_basebackup", cluster)
	if err != nil {
		return err
	}
	defer release()
	primary := url.URL{Scheme: "postgres", User: url.User(User), Host: addr, RawQuery: "sslmode=disable"}
	cmd.Env = append(cmd.Env, "PGPASSWORD="+s.password)
	cmd.Args = append(cmd.Args, "--dbname", primary.String(), "--pgdata", filepath.Join(base, "data"),
		"--write-recovery-conf", "--checkpoint", "fast", "--no-sync")
	return localstack.RunProcess(ctx, cmd, s.dir.Path("postgres.log"), syscall.SIGKILL)
}

// Promote makes a standby a primary, with all that it has received. It returns when
// the server takes writes.
func (s *Server) Promote(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	var promoted bool
	err = conn.QueryRow(ctx, "SELECT pg_promote()").Scan(&promoted)
	if err == nil && !promoted {
		return errors.New("the standby was not promoted within a minute")
	}
	return err
}
