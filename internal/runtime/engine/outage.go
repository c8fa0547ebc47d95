package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/writer"
)

const (
	// callTimeout bounds one try of a call that should be quick.
	callTimeout = 10 * time.Second
	// repeatInterval spaces log lines about trouble that lasts.
	repeatInterval = 10 * time.Second
)

// outage retries calls to one service, and logs why without flooding.
type outage struct {
	backoff.Outage
	log     *slog.Logger
	message string
	lines   rate.Sometimes
}

func (o *outage) init(log *slog.Logger, message string) {
	o.log = log
	o.message = message
	o.lines.Interval = repeatInterval
}

func (o *outage) report(err error, attributes ...any) {
	o.lines.Do(func() { o.log.With(attributes...).Error(o.message, "error", contract.ErrorText(err.Error())) })
}

// until retries a call, each try within timeout, for as long as ctx lasts.
func (o *outage) until(ctx context.Context, timeout time.Duration, try func(context.Context) error) error {
	return o.Until(ctx, func() error {
		tryCtx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := try(tryCtx)
		if err != nil && ctx.Err() == nil {
			o.report(err)
		}
		return err
	})
}

// observeStore times the journal's calls, and logs their failures as DB-4 asks.
func (e *Engine) observeStore() func(writer.Call) {
	lines := rate.Sometimes{Interval: repeatInterval}
	return func(call writer.Call) {
		if call.Err == nil {
			e.metrics.journalSeconds.WithLabelValues(string(call.Stage)).Observe(call.Took.Seconds())
			return
		}
		class, code := journal.Classify(call.Err)
		e.metrics.journalErrors.WithLabelValues(string(class)).Inc()
		lines.Do(func() {
			e.log.Error("the journal cannot be written; records are held back while we retry", "stage", call.Stage,
				"error", contract.ErrorText(call.Err.Error()), "storeError", class, "sqlState", code)
		})
	}
}

// Ready returns why the engine cannot do its work right now, or nil.
func (e *Engine) Ready() error {
	name := func(service string, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%s: %w", service, err)
	}
	err := errors.Join(name("postgres", e.writer.Trouble()), name("postgres", e.readOutage.Err()),
		name("kafka", e.kafkaOutage.Err()), name("dead-letter topic", e.dlqOutage.Err()))
	switch s := e.session.Load(); {
	case err != nil:
		return err
	case s == nil:
		return name("kafka", errNotJoined)
	case s.ctx.Err() != nil:
		return errors.New("stopping")
	default:
		return name("kafka", s.membership.unconfirmed())
	}
}
