// Package ratelimit spaces the handler calls of all of an integration's replicas.
//
// Time is divided into slots, one for each call. A replica reserves a run of slots
// when it has calls to make, so a replica that is idle or gone costs the others
// nothing, and one that starts gets no slot that another has had.
package ratelimit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/backoff"
)

const (
	// longestRun is how much time a replica reserves at once, unless one slot is longer.
	longestRun = 100 * time.Millisecond
	// Lateness is for how long a slot can still be used. It makes up for coarse timers and
	// for the time that a reservation takes, and is the size of the largest burst.
	Lateness        = 20 * time.Millisecond
	longestInterval = 365 * 24 * time.Hour
)

// Run is slots that have been reserved.
type Run struct {
	First    time.Time
	Interval time.Duration
	Slots    int64
}

// Reserve takes the next slots of the integration, whose calls are the interval apart.
// It fails only when ctx ends.
type Reserve func(ctx context.Context, slots int64, interval time.Duration) (Run, error)

// Limiter is safe for concurrent use.
type Limiter struct {
	interval time.Duration
	reserve  Reserve
	waiting  atomic.Int64

	// turn is a lock, which callers get in order. It guards the rest.
	turn chan struct{}
	run  Run
	// used counts the calls of the latest run.
	used int64
}

// New returns a Limiter for that many calls a second.
func New(perSecond float64, reserve Reserve) *Limiter {
	interval := time.Duration(min(max(float64(time.Second)/perSecond, 1), float64(longestInterval)))
	return &Limiter{interval: interval, reserve: reserve, turn: make(chan struct{}, 1)}
}

// Wait returns when a call may be made, or ctx has ended.
func (l *Limiter) Wait(ctx context.Context) error {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := l.ensureSlot(ctx); err != nil {
		return err
	}
	if rest := time.Until(l.run.First); rest > 0 {
		if err := backoff.Sleep(ctx, rest); err != nil {
			return err
		}
	}
	l.run.drop(1)
	l.used++
	return nil
}

func (l *Limiter) ensureSlot(ctx context.Context) error {
	if late := time.Since(l.run.First) - Lateness; l.run.Slots > 0 && late > 0 {
		l.run.drop(min(l.run.Slots, int64(late/l.run.Interval)+1))
	}
	if l.run.Slots > 0 {
		return nil
	}
	// Calls that come one after another never wait together, so a run also grows with use.
	wanted := l.waiting.Load()
	if time.Since(l.run.First) < Lateness {
		wanted = max(wanted, 2*l.used)
	}
	var err error
	l.run, err = l.reserve(ctx, max(1, min(wanted, int64(longestRun/l.interval))), l.interval)
	l.used = 0
	return err
}

// Horizon is further ahead than the reservations of any number of replicas that is likely.
// One that reaches beyond it was made under a much lower limit, and no longer counts.
func Horizon(interval time.Duration) time.Duration {
	const replicas = 256
	return replicas * max(interval, longestRun)
}

func (r *Run) drop(slots int64) {
	r.First = r.First.Add(time.Duration(slots) * r.Interval)
	r.Slots -= slots
}

// Share returns a Reserve for a replica that can ask nobody. It has the slots of the
// part of the limit that share returns, which is above 0.
func Share(share func() float64) Reserve {
	var last time.Time
	return func(_ context.Context, slots int64, interval time.Duration) (Run, error) {
		run := Run{Interval: time.Duration(min(float64(interval)/share(), float64(longestInterval)))}
		run.Slots = max(1, min(slots, int64(longestRun/run.Interval)))
		run.First = last.Add(run.Interval)
		if now := time.Now(); time.Since(run.First) > Lateness {
			run.First = now
		}
		last = run.First.Add(time.Duration(run.Slots-1) * run.Interval)
		return run, nil
	}
}
