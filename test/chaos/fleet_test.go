//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

// replica is one process, with a link of its own to Postgres.
type replica struct {
	id      Process
	addr    string
	link    *proxy.Proxy
	cmd     *exec.Cmd
	process *localstack.Process
}

// fleet is the replicas of one run. Only the test's goroutine changes it.
type fleet struct {
	t        *testing.T
	dir      string
	postgres url.URL
	env      []string
	started  Process

	mu   sync.Mutex
	live []*replica
}

func (f *fleet) file(p Process, extension string) string {
	return filepath.Join(f.dir, fmt.Sprintf("process-%d.%s", p, extension))
}

func (f *fleet) replicas() []*replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.live)
}

// start returns once the new replica listens, and so handles signals.
func (f *fleet) start() {
	port, err := localstack.FreePort()
	require.NoError(f.t, err)
	self, err := os.Executable()
	require.NoError(f.t, err)
	f.started++
	r := &replica{id: f.started, addr: localstack.Addr(port), cmd: exec.Command(self)}
	r.link = startLink(f.t, f.postgres.Host)
	viaLink := f.postgres
	viaLink.Host = r.link.Addr()
	r.cmd.Env = append(slices.Clone(f.env), "WAYBILL_HTTP_ADDR="+r.addr, "POSTGRES_CONNECTION_STRING="+viaLink.String(),
		fmt.Sprint(processVariable, "=", r.id), traceVariable+"="+f.file(r.id, "trace"))
	r.process, err = localstack.StartProcess(r.cmd, f.file(r.id, "log"), syscall.SIGKILL)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = r.process.Abort() })
	require.NoError(f.t, r.process.WaitReady(f.t.Context(), func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.live = append(f.live, r)
}

// redirect moves the address of Postgres to another server.
func (f *fleet) redirect(addr string) {
	f.postgres.Host = addr
	for _, r := range f.replicas() {
		r.link.Redirect(addr)
	}
}

// stop ends a replica, and fails the test if it had died or does not end as told.
func (f *fleet) stop(r *replica, signal syscall.Signal) {
	f.mu.Lock()
	f.live = slices.DeleteFunc(f.live, func(other *replica) bool { return other == r })
	f.mu.Unlock()
	require.NoError(f.t, r.process.Stop(signal))
	want := "exit status 0"
	if signal == syscall.SIGKILL {
		want = "signal: killed"
	}
	require.Equal(f.t, want, r.cmd.ProcessState.String(), "see %s", f.file(r.id, "log"))
}
