//go:build !linux

package proxy

import (
	"context"
	"time"
)

// timer sleeps on Go's own timers.
type timer struct{ ctx context.Context }

func newTimer(ctx context.Context) (*timer, error) { return &timer{ctx}, nil }

// sleep waits for d, or until the context ends.
func (t *timer) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}

func (t *timer) close() {}
