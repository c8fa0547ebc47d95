// Package localstack holds what the local servers have in common: loopback ports,
// working and cache folders, and child processes that end with their parent.
//
// Its subpackages launch the servers behind `waybill dev`, `waybill certify`,
// the tests and the benchmarks. None of them is for production, and all of
// them listen on 127.0.0.1 only.
package localstack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// Addr returns the loopback address of a port.
func Addr(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// handedOut holds the ports that FreePort has returned: their servers may not
// be listening yet.
var handedOut sync.Map

// FreePort returns a loopback port on which nothing listens. The port lies
// below the range from which Linux and macOS number outgoing connections, so
// no client takes it while its server is down for a restart.
func FreePort() (int, error) {
	const first, count, tries = 12000, 18000, 200
	err := errors.New("all are handed out")
	for range tries {
		port := first + rand.IntN(count)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if err = CheckPort(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// CheckPort reports why a server could not listen on a loopback port.
func CheckPort(port int) error {
	l, err := net.Listen("tcp", Addr(port))
	if err != nil {
		return fmt.Errorf("port %d is not available: %w", port, err)
	}
	return l.Close()
}

// WorkDir is the folder in which a server keeps its data and its log.
type WorkDir struct {
	path      string
	temporary bool
}

// OpenWorkDir creates the folder at path if it is missing. An empty path gives
// a temporary folder named after the server.
func OpenWorkDir(path, server string) (WorkDir, error) {
	var err error
	dir := WorkDir{temporary: path == ""}
	if dir.temporary {
		path, err = os.MkdirTemp("", "waybill-"+server+"-")
	} else {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return dir, fmt.Errorf("create a folder for %s: %w", server, err)
	}
	dir.path, err = filepath.Abs(path)
	return dir, err
}

// Path returns the absolute path of a file in the folder.
func (d WorkDir) Path(name string) string { return filepath.Join(d.path, name) }

// Close removes the folder if it is temporary.
func (d WorkDir) Close() error {
	if !d.temporary {
		return nil
	}
	return os.RemoveAll(d.path)
}

// BuildOnce makes sure that the folder dir exists, calling build to fill it if
// it does not. build works in a folder beside dir that is renamed when it is
// whole, so an interrupted or concurrent build never leaves half a result.
func BuildOnce(dir string, build func(staging string) error) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := build(staging); err != nil {
		return err
	}
	if err := os.Rename(staging, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
