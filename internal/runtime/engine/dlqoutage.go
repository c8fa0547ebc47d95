package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/contract"
)

const (
	// maxDLQSends bounds the dead letters that the Kafka client holds, and dlqSendWait the wait to be one of them.
	maxDLQSends = 1024
	dlqSendWait = 5 * time.Second
	// dlqProbeGap is the least time between two sends to a DLQ that fails.
	dlqProbeGap = 500 * time.Millisecond
	// dlqOutageLasts is how long a failure counts once no dead letter is tried any more.
	dlqOutageLasts = 10 * time.Second
)

var errDLQBusy = fmt.Errorf("%d dead letters have not been acknowledged", maxDLQSends)

// dlqOutage sends dead letters side by side while the DLQ takes them. Once it has failed, one
// at a time is sent as a probe, and the others fail at once. A send can hang for many seconds.
type dlqOutage struct {
	log   *slog.Logger
	lines rate.Sometimes
	// sends has an element for each send that is under way.
	sends chan struct{}

	mu sync.Mutex
	// latest is the failure of the latest send, or nil. first and last are the times of the failures in a row.
	latest      error
	first, last time.Time
	probing     bool
}

func (o *dlqOutage) init(log *slog.Logger) {
	o.log = log
	o.lines.Interval = repeatInterval
	o.sends = make(chan struct{}, maxDLQSends)
}

// try calls send, unless that is pointless for now, and reports whether it did.
func (o *dlqOutage) try(ctx context.Context, send func() error) (sent bool, err error) {
	probe, err := o.begin()
	if err != nil {
		return false, err
	}
	select {
	case o.sends <- struct{}{}:
		err = send()
		<-o.sends
	case <-time.After(dlqSendWait):
		err = errDLQBusy
	case <-ctx.Done():
		err = ctx.Err()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if ctx.Err() == nil {
		o.note(err)
	}
	o.probing = o.probing && !probe
	return true, err
}

// begin returns the latest failure if nothing is to be sent.
func (o *dlqOutage) begin() (probe bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.goesOn() {
		o.latest = nil
		return false, nil
	}
	if o.probing || time.Since(o.last) < dlqProbeGap {
		return false, o.latest
	}
	o.probing = true
	return true, nil
}

func (o *dlqOutage) note(err error) {
	o.last = time.Now()
	if o.latest == nil {
		o.first = o.last
	}
	o.latest = err
	if err != nil {
		o.lines.Do(func() {
			o.log.Error("the DLQ does not take a dead letter; its key waits while we retry", "error", contract.ErrorText(err.Error()))
		})
	}
}

func (o *dlqOutage) goesOn() bool {
	return o.latest != nil && (o.probing || time.Since(o.last) < dlqOutageLasts)
}

// failure returns the latest one while the outage goes on, and else nil.
func (o *dlqOutage) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.goesOn() {
		return nil
	}
	return o.latest
}

// age is how long the latest outage has lasted.
func (o *dlqOutage) age() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last.Sub(o.first)
}
