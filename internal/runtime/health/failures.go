package health

import (
	"sync"
	"time"
)

const (
	// The window has the last minute's messages. Where those are fewer than leastInWindow it
	// reaches further back, by up to an hour.
	shortestWindow, longestWindow = time.Minute, time.Hour
	leastInWindow                 = 10
	// leastFailures keeps a few bad messages in a quiet hour from counting as most.
	leastFailures = 5
	// recovery is how many successes in a row show that the cause is fixed.
	recovery = 5
)

// FailureWindow knows how many of the latest messages have failed. It reads running totals,
// so that a message pays nothing for it. The zero value is ready, and safe for concurrent use.
type FailureWindow struct {
	mu sync.Mutex
	// before is the totals at the window's start, and steps those at each later second with a change.
	before totals
	steps  []totals
	// lastFailure is the totals when a new failure was last seen.
	lastFailure totals
}

type totals struct {
	at          time.Time
	failed, all int64
}

// Observe reads the totals since the start of the process, and returns those of the
// window, and whether most of its messages have failed.
func (w *FailureWindow) Observe(now time.Time, read func() (failed, all int64)) (failed, all int64, mostly bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	failed, all = read()
	if failed > w.lastFailure.failed {
		w.lastFailure = totals{now, failed, all}
	}
	last := w.before
	if len(w.steps) > 0 {
		last = w.steps[len(w.steps)-1]
	}
	switch {
	case all == last.all:
	case len(w.steps) > 0 && now.Sub(last.at) < time.Second:
		w.steps[len(w.steps)-1] = totals{last.at, failed, all}
	default:
		w.steps = append(w.steps, totals{now, failed, all})
	}
	for len(w.steps) > 0 {
		oldest := w.steps[0]
		age := now.Sub(oldest.at)
		if age < shortestWindow || age < longestWindow && all-oldest.all < leastInWindow {
			break
		}
		w.before = oldest
		w.steps = w.steps[1:]
	}
	recovered := all-w.lastFailure.all >= recovery
	failed -= w.before.failed
	all -= w.before.all
	return failed, all, failed >= leastFailures && 2*failed > all && !recovered
}
