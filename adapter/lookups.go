package adapter

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

// isUnavailable includes an error that the end of ctx has caused, which says nothing of the data.
func isUnavailable(ctx context.Context, err error) bool {
	return format.IsUnavailable(err) || ctx.Err() != nil && errors.Is(err, ctx.Err())
}

// waitIfUnavailable is given the result of each try. It turns an outage of what a format
// needs into a wait, whatever else the handler has made of it.
func (a *Adapter) waitIfUnavailable(m *Message, err error) error {
	if err == nil || !format.IsUnavailable(err) {
		a.lookups.ended(m.Position)
		return err
	}
	a.lookups.failed(m.Position, err)
	return &delivery.Signal{Kind: delivery.Retry, Err: err, Wait: delivery.LookupPause(), Delayed: true}
}

// lookups knows whether any message waits for what a format needs. It goes by the latest
// one that did, since each that still waits soon fails again.
type lookups struct{ latest atomic.Pointer[failedLookup] }

type failedLookup struct {
	record contract.Position
	err    error
	at     time.Time
}

// failureLasts ends the outage if that message has gone, as to another replica.
const failureLasts = delivery.LookupTimeout + 15*time.Second

func (l *lookups) failed(record contract.Position, err error) {
	l.latest.Store(&failedLookup{record, err, time.Now()})
}

func (l *lookups) ended(record contract.Position) {
	if latest := l.latest.Load(); latest != nil && latest.record == record {
		l.latest.CompareAndSwap(latest, nil)
	}
}

func (l *lookups) reasons() []api.Reason {
	if latest := l.latest.Load(); latest != nil && time.Since(latest.at) < failureLasts {
		return []api.Reason{health.Failure(api.ReasonDependencyUnavailable, latest.err)}
	}
	return nil
}
