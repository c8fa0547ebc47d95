package e2e_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/waybill-go/waybill/adapter"
)

var (
	errDown    = errors.New("the target is down")
	errRefused = adapter.Permanent(errors.New("the target refuses it"))
)

func succeed(context.Context, *adapter.Message) error { return nil }

// calls remembers the messages that handlers or steps were called with. The
// zero value is ready, and replicas can share one.
type calls struct {
	mu   sync.Mutex
	seen []adapter.Message
}

func (c *calls) note(m *adapter.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = append(c.seen, *m)
}

// of notes each call as it starts, and passes it on.
func (c *calls) of(handler adapter.HandlerFunc) adapter.HandlerFunc {
	return func(ctx context.Context, m *adapter.Message) error {
		c.note(m)
		return handler(ctx, m)
	}
}

func (c *calls) all() []adapter.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.seen)
}

// ids lists the calls in order: all of them, or those with one of the keys.
func (c *calls) ids(keys ...string) (ids []string) {
	for _, m := range c.all() {
		if len(keys) == 0 || slices.Contains(keys, string(m.Key)) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (c *calls) count(id string) int {
	return len(slices.DeleteFunc(c.ids(), func(other string) bool { return other != id }))
}

// waitCalls waits until the id has been called at least that often.
func (w *world) waitCalls(c *calls, id string, count int) {
	w.t.Helper()
	w.eventually("call "+strconv.Itoa(count)+" of "+id, func() bool { return c.count(id) >= count })
}

// inStep runs a handler as a step.
func inStep(id string, handler adapter.HandlerFunc) adapter.HandlerFunc {
	return func(ctx context.Context, m *adapter.Message) error {
		return m.Step(ctx, id, "test://"+id, func(ctx context.Context, _ adapter.Step) error { return handler(ctx, m) })
	}
}

// gate holds handlers until the test opens it, or ends.
type gate struct {
	opened <-chan struct{}
	open   context.CancelFunc
}

func (w *world) newGate() gate {
	ctx, open := context.WithCancel(w.t.Context())
	return gate{ctx.Done(), open}
}

// wait gives up when ctx ends, as a well-behaved handler does.
func (g gate) wait(ctx context.Context) error {
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// holding is a handler that waits at the gate for the given ids, and succeeds.
func (g gate) holding(ids ...string) adapter.HandlerFunc {
	return func(ctx context.Context, m *adapter.Message) error {
		if slices.Contains(ids, m.ID) {
			return g.wait(ctx)
		}
		return nil
	}
}
