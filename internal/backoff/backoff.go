// Package backoff retries Waybill's own stages, which never give up: an outage
// of Postgres or Kafka is not the message's failure.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	first   = 50 * time.Millisecond
	longest = 3 * time.Second
)

// Until calls try until it returns nil, with growing pauses. It returns only
// nil, or the cause of ctx ending.
func Until(ctx context.Context, try func() error) error {
	for pause := first; ; pause = min(2*pause, longest) {
		if try() == nil {
			return nil
		}
		if err := Sleep(ctx, pause/2+rand.N(pause/2)); err != nil {
			return err
		}
	}
}

// Sleep waits for d, or returns the cause of ctx ending.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return context.Cause(ctx)
}
