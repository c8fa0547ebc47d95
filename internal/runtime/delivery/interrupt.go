package delivery

import (
	"slices"
	"time"
)

// interruptedWait is how long an interrupted message is parked. The operator's skip follows
// at once. If it does not, the message goes on by itself.
const interruptedWait = 30 * time.Second

// Interruption is the verdict on a message that an operator is about to skip.
func Interruption() Verdict {
	return Verdict{Kind: Interrupted, Text: "Interrupted by an operator.", Wait: interruptedWait}
}

// Interrupt ends the context of the try that is running, if there is one, and refuses its further
// steps. Whatever the handler returns, the try's verdict is [Interruption], and the other items
// of its batch are deferred. It returns when the try was first interrupted, or zero if none runs. Any goroutine may call it.
func (d *Delivery) Interrupt() (first time.Time) {
	t := d.try.Load()
	if t == nil {
		return time.Time{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.interruptedAt.IsZero() && !t.settled {
		t.interruptedAt = time.Now()
		t.over = true
		t.cancel()
	}
	return t.interruptedAt
}

// Detach gives up on an interrupted try whose handler does not return, and reports whether it
// did. The Delivery then belongs to the caller, with the steps that have ended so far. A step
// that ends later still gets its row in the ledger, and Run's result is [Detached]. All of that
// holds for the other items of its batch too. detached is called before they have that result.
func (d *Delivery) Detach(detached func()) bool {
	t := d.try.Load()
	if t == nil {
		return false
	}
	if t.item != nil {
		return t.item.batch.detach(t, detached)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.interruptedAt.IsZero() || t.settled {
		return false
	}
	t.giveUp()
	detached()
	return true
}

// giveUp needs the try's lock.
func (t *Try) giveUp() {
	t.over, t.settled = true, true
	t.Steps = slices.Clone(t.steps)
}

func (t *Try) isInterrupted() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.interruptedAt.IsZero()
}

// settle makes the handler's return the end of the try. It reports false if Detach came first.
func (t *Try) settle() bool {
	t.try.CompareAndSwap(t, nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settled {
		return false
	}
	t.settled = true
	t.Steps = t.steps
	return true
}
