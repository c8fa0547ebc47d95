package localstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	stopTimeout  = time.Minute
	readyTimeout = 3 * time.Minute
	probeTimeout = 10 * time.Second
	probePause   = 50 * time.Millisecond
	logTailBytes = 3000
)

// Process is a running child. On Linux it does not outlive this process, even
// after kill -9, and a Ctrl-C at the terminal does not reach it, so that its
// clients can finish before it is stopped.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	abort   syscall.Signal
	done    chan struct{}
	exitErr error // set before done is closed
}

// StartProcess starts cmd with its output appended to the file at logPath.
// abort is the signal that ends the child and its own children at once.
func StartProcess(cmd *exec.Cmd, logPath string, abort syscall.Signal) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	tieToParent(cmd.SysProcAttr, abort)

	p := &Process{cmd: cmd, logPath: logPath, abort: abort, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends,
		// so that thread is held for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.exitErr = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// RunProcess is StartProcess for a child that is expected to finish. It aborts
// the child when ctx ends. A failure carries the end of the log.
func RunProcess(ctx context.Context, cmd *exec.Cmd, logPath string, abort syscall.Signal) error {
	p, err := StartProcess(cmd, logPath, abort)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return errors.Join(ctx.Err(), p.Abort())
	case <-p.done:
	}
	if p.exitErr != nil {
		return p.failure(p.exitErr)
	}
	return nil
}

// WaitReady calls probe until it succeeds. If the child exits, ctx ends or
// three minutes pass first, no child is left running and the error carries the
// end of the log.
func (p *Process) WaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		probeCtx, cancelProbe := context.WithTimeout(ctx, probeTimeout)
		err := probe(probeCtx)
		cancelProbe()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.failure(fmt.Errorf("ended before it was ready (%s)", p.cmd.ProcessState))
		case <-ctx.Done():
			return errors.Join(p.failure(fmt.Errorf("not ready: %w: %w", ctx.Err(), err)), p.Abort())
		case <-time.After(probePause):
		}
	}
}

// Stop sends sig and waits for the child to end, killing it after a minute.
// It does nothing if p is nil or has ended.
func (p *Process) Stop(sig syscall.Signal) error {
	if p == nil {
		return nil
	}
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.done:
		return nil
	case <-time.After(stopTimeout):
		_ = p.cmd.Process.Kill()
		<-p.done
		return p.failure(fmt.Errorf("killed, as it had not stopped after %s", stopTimeout))
	}
}

// Abort is Stop with the child's abort signal.
func (p *Process) Abort() error {
	if p == nil {
		return nil
	}
	return p.Stop(p.abort)
}

func (p *Process) failure(err error) error {
	log, _ := os.ReadFile(p.logPath)
	tail := log[max(0, len(log)-logTailBytes):]
	return fmt.Errorf("%s: %w; its log ends with:\n%s", filepath.Base(p.cmd.Path), err, tail)
}
