package adapter

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/alert"
	"github.com/waybill-go/waybill/internal/runtime/engine"
	"github.com/waybill-go/waybill/journal/query"
)

// newAlerts hooks a notifier into the engine's config, and returns what runs it.
// The stop that this returns sends what was held back, so it comes after the drain.
func (a *Adapter) newAlerts(config *engine.Config, running *instance) (start func(*engine.Engine) (stop func())) {
	if a.config.Alerts.URL == "" {
		return func(*engine.Engine) func() { return func() {} }
	}
	notifier := alert.New(a.config.Alerts, a.config.Name, a.logger)
	config.Alert = notifier.Note
	return func(e *engine.Engine) func() {
		ctx, cancel := context.WithCancel(context.Background())
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			notifier.Run(ctx, watch(e, running))
		}()
		return func() { cancel(); <-stopped }
	}
}

func watch(e *engine.Engine, running *instance) alert.Watch {
	return alert.Watch{
		Brake: func() (time.Time, string) {
			brake := e.Status().Brake
			return brake.Since, brake.Cause
		},
		Overdue: func(ctx context.Context) (ids []string, _ error) {
			if !e.Leads() || !running.db.Features().Parking {
				return nil, nil
			}
			holds, err := running.replay.Holds(ctx, query.HoldQuery{OverdueOnly: true, Limit: 1000})
			for _, hold := range holds {
				ids = append(ids, hold.MessageID)
			}
			return ids, err
		},
	}
}
