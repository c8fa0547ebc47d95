package pgserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// clusterOwner returns the user to run Postgres as, which refuses to be root.
// It is nil when we are not root ourselves.
func clusterOwner(cluster string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if info, err := os.Stat(cluster); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
			return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}, nil
		}
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("root needs a user named postgres or nobody to run the server as: %w", err)
	}
	uid, uidErr := strconv.ParseInt(account.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(account.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// handOver gives files to the user that Postgres runs as.
func (s *Server) handOver(paths ...string) error {
	if s.owner == nil {
		return nil
	}
	for _, path := range paths {
		if err := os.Lchown(path, int(s.owner.Uid), int(s.owner.Gid)); err != nil {
			return err
		}
	}
	return nil
}

// command prepares one of the Postgres programs. It also returns the path by
// which that program reaches the folder cluster, and a function to call once
// the program has started.
//
// The unprivileged user may be barred from a folder above the cluster, such as
// /root. On Linux it therefore inherits the cluster's folder as an open file,
// which opens up that one folder and changes nobody's permissions.
func (s *Server) command(program, cluster string) (cmd *exec.Cmd, base string, release func(), err error) {
	cmd = exec.Command(filepath.Join(s.bin, program))
	cmd.Dir = "/"
	// The caller's PG* variables are meant for some other server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	if s.owner == nil || runtime.GOOS != "linux" {
		return cmd, cluster, func() {}, nil
	}
	folder, err := os.Open(cluster)
	if err != nil {
		return nil, "", nil, err
	}
	cmd.ExtraFiles = []*os.File{folder}
	return cmd, "/proc/self/fd/3", func() { _ = folder.Close() }, nil
}
