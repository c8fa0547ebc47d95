package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/writer"
)

const (
	// callTimeout bounds one try of a call that should be quick.
	callTimeout = 10 * time.Second
	// repeatInterval spaces log lines about trouble that lasts.
	repeatInterval = 10 * time.Second
)

// outage retries calls to one service, and logs why without flooding.
type outage struct {
	backoff.Outage
	log     *slog.Logger
	message string
	lines   rate.Sometimes

	mu     sync.Mutex
	streak streak
}

// streak is a run of failures of calls that something else repeats, such as the Kafka
// client's fetches. Nothing tells us of their success: it shows only as silence.
type streak struct {
	latest      error
	first, last time.Time
	count       int
	longestGap  time.Duration
}

const (
	// A streak is an outage once it has leastStreak failures over streakAge. A rebalance causes fewer.
	leastStreak = 3
	streakAge   = 5 * time.Second
	// streakGap ends a streak. The client backs off for up to 6 s.
	streakGap = 15 * time.Second
)

func (o *outage) init(log *slog.Logger, message string) {
	o.log = log
	o.message = message
	o.lines.Interval = repeatInterval
}

// report is for the failure of a call that something else repeats.
func (o *outage) report(err error, attributes ...any) {
	o.logFailure(err, attributes...)
	now := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.streak
	if now.Sub(s.last) > streakGap {
		*s = streak{first: now, last: now}
	}
	s.longestGap = max(s.longestGap, now.Sub(s.last))
	s.latest = err
	s.last = now
	s.count++
}

func (o *outage) logFailure(err error, attributes ...any) {
	o.lines.Do(func() { o.log.With(attributes...).Error(o.message, "error", contract.ErrorText(err.Error())) })
}

// failure returns the latest one while a call is being retried or a streak goes on, and else nil.
func (o *outage) failure() error {
	if err := o.Err(); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.streak
	goesOn := time.Since(s.last) < min(2*s.longestGap+time.Second, streakGap)
	if goesOn && s.count >= leastStreak && s.last.Sub(s.first) >= streakAge {
		return s.latest
	}
	return nil
}

// until retries a call, each try within timeout, for as long as ctx lasts.
func (o *outage) until(ctx context.Context, timeout time.Duration, try func(context.Context) error) error {
	return o.Until(ctx, func() error {
		tryCtx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := try(tryCtx)
		if err != nil && ctx.Err() == nil {
			o.logFailure(err)
		}
		return err
	})
}

// observeStore times the journal's calls, and logs their failures as DB-4 asks.
func (e *Engine) observeStore() func(writer.Call) {
	lines := rate.Sometimes{Interval: repeatInterval}
	return func(call writer.Call) {
		if call.Err == nil {
			e.metrics.journalSeconds.WithLabelValues(string(call.Stage)).Observe(call.Took.Seconds())
			return
		}
		class, code := journal.Classify(call.Err)
		e.metrics.journalErrors.WithLabelValues(string(class)).Inc()
		lines.Do(func() {
			e.log.Error("the journal cannot be written; records are held back while we retry", "stage", call.Stage,
				"error", contract.ErrorText(call.Err.Error()), "storeError", class, "sqlState", code)
		})
	}
}
