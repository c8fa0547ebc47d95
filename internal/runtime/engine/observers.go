package engine

import (
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

const (
	maxPendingEvents = 16_384
	// observerGrace is how long a stop waits for the observers to catch up.
	observerGrace = time.Second
)

// detachObservers moves the observers to a goroutine of their own, behind a
// queue that drops what does not fit. Handling then never waits for them.
func (e *Engine) detachObservers() (stop func()) {
	observe := e.config.Plan.Notify
	if observe == nil {
		return func() {}
	}
	events := make(chan delivery.Event, maxPendingEvents)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	e.config.Plan.Notify = func(event delivery.Event) {
		select {
		case events <- event:
		default:
			e.metrics.droppedEvents.Inc()
		}
	}
	go func() {
		defer close(stopped)
		for {
			select {
			case event := <-events:
				observe(event)
			case <-stopping:
				for range len(events) {
					observe(<-events)
				}
				return
			}
		}
	}()
	return func() {
		close(stopping)
		select {
		case <-stopped:
		case <-time.After(observerGrace):
		}
	}
}
