package backoff

import (
	"context"
	"sync"
)

// Outage knows whether any call to one service is being retried, and why. The
// zero value is ready to use.
type Outage struct {
	mu      sync.Mutex
	failing int
	latest  error
}

// Until is [Until] that counts as an outage from its first failure to its end.
func (o *Outage) Until(ctx context.Context, try func() error) error {
	counted := false
	defer func() {
		if counted {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.failing--
		}
	}()
	return Until(ctx, func() error {
		err := try()
		if err != nil && ctx.Err() == nil {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.latest = err
			if !counted {
				o.failing++
				counted = true
			}
		}
		return err
	})
}

// Err returns the latest failure while a call is being retried, and else nil.
func (o *Outage) Err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failing == 0 {
		return nil
	}
	return o.latest
}
