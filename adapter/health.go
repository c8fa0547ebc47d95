package adapter

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/alert"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

// watchHealth gives the instance its monitor, and starts what reports from it. That is before
// anything is connected, since the store or the broker may be what is amiss. stop sends the
// alerts that were held back, so it comes after the drain.
func (a *Adapter) watchHealth(ctx context.Context, running *instance) (stop func(), err error) {
	var notifier *alert.Notifier
	onEvent := func(health.Event) {}
	if a.config.Alerts.URL != "" || a.config.Alerts.URLFile != "" {
		notifier, err = alert.New(a.config.Alerts, a.config.Name, a.logger)
		if err != nil {
			return nil, err
		}
		onEvent = notifier.Note
	}
	running.health = health.NewMonitor(func() []api.Reason { return append(running.reasons(ctx.Err() != nil), a.lookups.reasons()...) }, onEvent)
	if err := a.registry.Register(running.health); err != nil {
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	watching, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var reporters sync.WaitGroup
	reporters.Go(func() { running.health.Run(watching, a.logger) })
	if notifier != nil {
		reporters.Go(func() { notifier.Run(watching, running.health.Reasons) })
	}
	return func() {
		cancel()
		reporters.Wait()
	}, nil
}

// reasons is the monitor's source.
func (running *instance) reasons(stopping bool) (reasons []api.Reason) {
	if e := running.engine.Load(); e != nil {
		reasons = e.Reasons()
	} else if err := running.storeFailure.Load(); err != nil {
		reasons = append(reasons, health.Failure(api.ReasonPostgresUnavailable, *err))
	} else {
		reasons = append(reasons, health.New(api.ReasonJoining, "The replica is starting."))
	}
	if err := running.publishing.Err(); err != nil {
		publishing := health.New(api.ReasonKafkaUnavailable, "A step waits for Kafka to take its message.")
		publishing.Subject, publishing.Error = "publishing", err.Error()
		reasons = append(reasons, publishing)
	}
	if unread := running.resendsUnread.Load(); unread != nil {
		reasons = append(reasons, *unread)
	}
	if stopping {
		reasons = slices.DeleteFunc(reasons, func(r api.Reason) bool { return r.Code == api.ReasonJoining })
		reasons = append(reasons, health.New(api.ReasonStopping, "The replica is stopping."))
	}
	return reasons
}
