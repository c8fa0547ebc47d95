package adaptertest

import (
	"context"
	"sync"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
)

// ledger is the store of a Harness. It keeps no steps: the live state of
// each id, which a Harness never lets go, already knows the delivered steps.
type ledger struct {
	mu          sync.Mutex
	faults      map[string][]error
	tenure      *delivery.Tenure
	errorBodies map[model.ID]map[string]string
}

func (*ledger) Confirm(ctx context.Context) error { return ctx.Err() }
func (*ledger) Features() model.Features          { return model.AllFeatures() }

func (l *ledger) Tenure() *delivery.Tenure { return l.tenure }

func (*ledger) LookUpStep(context.Context, string) (model.DeliveredStep, bool, error) {
	return model.DeliveredStep{}, false, nil
}

func (l *ledger) RecordStep(steps ...model.StepOutcome) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, step := range steps {
		if step.ErrorBody == nil {
			continue
		}
		if l.errorBodies[step.Entry.ID] == nil {
			l.errorBodies[step.Entry.ID] = map[string]string{}
		}
		l.errorBodies[step.Entry.ID][step.Step] = step.ErrorBody.Text
	}
	return nil
}

func (l *ledger) takeErrorBodies(id model.ID) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	bodies := l.errorBodies[id]
	delete(l.errorBodies, id)
	return bodies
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
