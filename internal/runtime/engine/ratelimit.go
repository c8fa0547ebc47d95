package engine

import (
	"context"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/ratelimit"
	"github.com/waybill-go/waybill/journal/writer"
)

// newLimiter returns nil without a rate limit. The replicas share the limit through the
// journal. On the contract's tables alone they divide it as they do the partitions.
func (e *Engine) newLimiter() *ratelimit.Limiter {
	if e.config.RateLimit == 0 {
		return nil
	}
	byPartitions := ratelimit.Share(e.shareOfPartitions)
	return ratelimit.New(e.config.RateLimit, func(ctx context.Context, slots int64, interval time.Duration) (ratelimit.Run, error) {
		if e.config.DB.Features().ContractOnly() {
			return byPartitions(ctx, slots, interval)
		}
		return e.reserveCalls(ctx, slots, interval)
	})
}

func (e *Engine) reserveCalls(ctx context.Context, slots int64, interval time.Duration) (run ratelimit.Run, err error) {
	calls := writer.Calls{Count: slots, Interval: interval, Lateness: ratelimit.Lateness, Horizon: ratelimit.Horizon(interval)}
	err = e.readOutage.until(ctx, callTimeout, func(ctx context.Context) error {
		wait, err := e.writer.ReserveCalls(ctx, calls)
		if err == nil {
			run = ratelimit.Run{First: time.Now().Add(wait), Interval: interval, Slots: slots}
		}
		return err
	})
	return run, err
}

func (e *Engine) shareOfPartitions() float64 {
	s := e.session.Load()
	if s == nil {
		return 1 // nothing runs without a session
	}
	var all int64
	for _, topic := range s.inputs.Load().topics {
		all += topic.partitions.Load()
	}
	owned := int64(max(1, len(s.owned())))
	return float64(owned) / float64(max(owned, all))
}
