package proxy

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// timer sleeps on a timerfd. Go's own timers wait in whole milliseconds on an
// idle Linux process, which would double a delay of half a millisecond.
type timer struct {
	fd      int
	file    *os.File
	unwatch func() bool
}

func newTimer(ctx context.Context) (*timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "timerfd")
	unwatch := context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })
	return &timer{fd: fd, file: file, unwatch: unwatch}, nil
}

// sleep waits for d, which must be positive, or until the context ends.
func (t *timer) sleep(d time.Duration) error {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}
	if err := unix.TimerfdSettime(t.fd, 0, &spec, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := t.file.Read(expirations[:])
	return err
}

func (t *timer) close() {
	t.unwatch()
	_ = t.file.Close()
}
