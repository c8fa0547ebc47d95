package delivery

import (
	"sync/atomic"
	"time"
)

// warningInterval keeps a mistake that every message repeats from filling the log.
const warningInterval = 10 * time.Second

// warnings has the time at which one kind of warning was last logged.
type warnings struct{ last atomic.Pointer[time.Time] }

func (d *Delivery) warn(kind *warnings, text string, cause error) {
	last := kind.last.Load()
	if last != nil && time.Since(*last) < warningInterval {
		return
	}
	first := kind.last.CompareAndSwap(last, new(time.Now()))
	if first {
		d.Logger().Warn(text, "error", cause.Error())
	}
}
