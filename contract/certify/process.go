package certify

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/waybill-go/waybill/internal/localstack"
)

// A process is a running adapter, together with its children: the command may be
// a shell script or "go run".
type process struct {
	cmd   *exec.Cmd
	child *localstack.Process
	// mayExit is set when the scenario expects the process to end.
	mayExit bool
}

func checkCommand(command []string) error {
	if len(command) == 0 {
		return errors.New("no command to start the adapter was given")
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("the adapter's command cannot be run: %w", err)
	}
	return nil
}

func startProcess(command, env []string, logPath string) (*process, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child, err := localstack.StartProcess(cmd, logPath, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	return &process{cmd: cmd, child: child}, nil
}

// exited reports whether the process has ended, and cmd.ProcessState says how.
func (p *process) exited() bool {
	return errors.Is(p.cmd.Process.Signal(syscall.Signal(0)), os.ErrProcessDone) && p.child.Abort() == nil
}

func (p *process) signal(sig syscall.Signal) {
	_ = syscall.Kill(-p.cmd.Process.Pid, sig) // It fails only if all of them are gone.
}

// kill does nothing if p is nil.
func (p *process) kill() error {
	if p == nil {
		return nil
	}
	p.signal(syscall.SIGKILL)
	return p.child.Abort()
}

// launch starts the adapter with further settings, and does not wait for it.
func (t *trial) launch(env ...string) {
	var err error
	t.must(t.process.kill(), "end what is left of the last process")
	t.port, err = localstack.FreePort()
	t.must(err, "find a port for the adapter")
	t.process, err = startProcess(t.testbed.opts.Command, t.environment(env), t.logPath)
	t.must(err, "start the adapter")
}

// start launches the adapter and waits until it is ready.
func (t *trial) start(env ...string) {
	t.launch(env...)
	t.waitFor("the adapter listens on $PORT", func() bool {
		conn, err := (&net.Dialer{}).DialContext(t.ctx, "tcp", t.address())
		return err == nil && conn.Close() == nil
	})
	t.waitFor("the adapter joins the consumer group $APP_NAME", func() bool { return t.members() > 0 })
}

// crash is kill -9. The dead member is put out of the group, so that its
// successor need not wait for a session timeout.
func (t *trial) crash() {
	t.must(t.process.kill(), "kill the adapter")
	t.process = nil
	t.must(t.evictMembers(t.ctx), "remove the killed adapter from its group")
}

// terminate sends SIGTERM. The caller then waits for exitCode.
func (t *trial) terminate() {
	t.process.mayExit = true
	t.process.signal(syscall.SIGTERM)
}

func (t *trial) exitCode() int {
	t.waitFor("the adapter exits", t.process.exited)
	return t.process.cmd.ProcessState.ExitCode()
}

// output is everything that the instance's processes have written so far.
func (in *instance) output() string {
	text, _ := os.ReadFile(in.logPath) // There is no file before the first launch.
	return string(text)
}

func lastLines(text string, n int) []string {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	return lines[max(0, len(lines)-n):]
}
