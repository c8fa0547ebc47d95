package engine

import (
	"context"
	"sync"
	"time"
)

// every calls do at once, and then at each interval or signal, until ctx ends.
func every(ctx context.Context, interval time.Duration, early signal, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-early:
		}
	}
}

// signal wakes one goroutine. Signals that come before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// goroutineGroup is a sync.WaitGroup that can refuse to start a goroutine. A worker
// whose handler hangs can outlive the engine, and may want to start one after that.
type goroutineGroup struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (g *goroutineGroup) start(work func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Go(work)
	}
	return !g.closed
}

func (g *goroutineGroup) closeAndWait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}
