package adaptertest

import (
	"context"
	"sync"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// ledger is the store of a Harness. It has nothing to keep: the live state of
// each id, which a Harness never lets go, already knows the delivered steps.
type ledger struct {
	mu     sync.Mutex
	faults map[string][]error
	tenure *delivery.Tenure
}

func (*ledger) Confirm(ctx context.Context) error     { return ctx.Err() }
func (*ledger) RecordStep(...model.StepOutcome) error { return nil }
func (*ledger) Features() model.Features              { return model.AllFeatures() }

func (l *ledger) Tenure() *delivery.Tenure { return l.tenure }

func (*ledger) LookUpStep(context.Context, string) (model.DeliveredStep, bool, error) {
	return model.DeliveredStep{}, false, nil
}

func (l *ledger) nextFault(step string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	faults := l.faults[step]
	if len(faults) == 0 {
		return nil
	}
	l.faults[step] = faults[1:]
	return faults[0]
}
