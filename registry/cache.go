package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/format"
)

const (
	maxEntries = 2000
	// maxBytes counts schemas' text. Compiled, they take several times as much.
	maxBytes = 16 << 20
	// Failures have a bound of their own, so that garbage cannot push a good schema out.
	maxFailures = 10_000

	// How long a failure is the answer.
	outageMaxAge  = time.Second
	badDataMaxAge = 30 * time.Second
)

// cache keeps what load returns, and calls it once for all who wait for a key. When it is full, it
// drops a value that was not used lately.
type cache[K comparable, V any] struct {
	load func(K) (value V, size int, err error)
	// maxAge, unless it is 0, is when a value is loaded again. It serves until that succeeds.
	maxAge time.Duration

	mu       sync.RWMutex
	entries  map[K]*entry[V]
	bytes    int
	failures map[K]failure
	loading  map[K]*loading[V]
}

type entry[V any] struct {
	value  V
	size   int
	loaded time.Time
	used   atomic.Bool
}

type failure struct {
	err     error
	expires time.Time
}

// loading is a call of load. Its results may be read once done is closed.
type loading[V any] struct {
	done  chan struct{}
	value V
	err   error
}

func newCache[K comparable, V any](load func(K) (V, int, error), maxAge time.Duration) *cache[K, V] {
	return &cache[K, V]{load: load, maxAge: maxAge, entries: map[K]*entry[V]{}, failures: map[K]failure{}, loading: map[K]*loading[V]{}}
}

var errNotCached = format.Unavailable(errors.New("the schema has not been fetched from the registry yet"))

// get answers from memory alone if ctx has ended. If it ends during the wait, the loading goes on.
func (c *cache[K, V]) get(ctx context.Context, key K) (value V, err error) {
	c.mu.RLock()
	e := c.entries[key]
	c.mu.RUnlock()
	if e != nil {
		if !e.used.Load() {
			e.used.Store(true)
		}
		if c.maxAge > 0 && time.Since(e.loaded) > c.maxAge {
			_, _ = c.start(ctx, key) // the old value serves meanwhile
		}
		return e.value, nil
	}
	call, err := c.start(ctx, key)
	if err != nil {
		return value, err
	}
	select {
	case <-call.done:
		return call.value, call.err
	default:
	}
	select {
	case <-call.done:
		return call.value, call.err
	case <-ctx.Done():
		return value, format.Unavailable(fmt.Errorf("the schema registry has not answered yet: %w", ctx.Err()))
	}
}

// start returns the call to wait for, or the failure that is the answer for now. In an outage only
// one caller waits for the next attempt.
func (c *cache[K, V]) start(ctx context.Context, key K) (*loading[V], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, failed := c.failures[key]
	call, e := c.loading[key], c.entries[key]
	switch {
	case e != nil && (c.maxAge == 0 || time.Since(e.loaded) <= c.maxAge): // it has just come in
		call = &loading[V]{done: make(chan struct{}), value: e.value}
		close(call.done)
		return call, nil
	case failed && time.Now().Before(last.expires), format.IsUnavailable(last.err) && (call != nil || ctx.Err() != nil):
		return nil, last.err
	case ctx.Err() != nil:
		return nil, errNotCached
	case call == nil:
		call = &loading[V]{done: make(chan struct{})}
		c.loading[key] = call
		go c.run(key, call)
	}
	return call, nil
}

func (c *cache[K, V]) run(key K, call *loading[V]) {
	defer close(call.done)
	var size int
	call.value, size, call.err = c.loadSafely(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.loading, key)
	if call.err != nil {
		c.addFailure(key, call.err)
		return
	}
	c.remove(key)
	for len(c.entries) > 0 && (len(c.entries) >= maxEntries || c.bytes+size > maxBytes) {
		c.evict()
	}
	c.entries[key] = &entry[V]{value: call.value, size: size, loaded: time.Now()}
	c.bytes += size
}

// loadSafely keeps a schema on which a compiler panics from ending the process.
func (c *cache[K, V]) loadSafely(key K) (value V, size int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its schema %v cannot be used: %.200s", key, fmt.Sprint(cause))
		}
	}()
	return c.load(key)
}

func (c *cache[K, V]) addFailure(key K, err error) {
	for other := range c.failures {
		if len(c.failures) < maxFailures {
			break
		}
		delete(c.failures, other)
	}
	maxAge := badDataMaxAge
	if format.IsUnavailable(err) {
		maxAge = outageMaxAge
	}
	c.failures[key] = failure{err, time.Now().Add(maxAge)}
}

// evict drops the first value that was not used since it was last passed over.
func (c *cache[K, V]) evict() {
	for key, e := range c.entries {
		if !e.used.Swap(false) {
			c.remove(key)
			return
		}
	}
}

func (c *cache[K, V]) forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
}

func (c *cache[K, V]) remove(key K) {
	if e := c.entries[key]; e != nil {
		c.bytes -= e.size
	}
	delete(c.entries, key)
	delete(c.failures, key)
}
