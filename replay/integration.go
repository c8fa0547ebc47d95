package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
)

// Pause stops every replica from starting messages, until [Service.Resume]. It
// survives restarts. A repeat succeeds and changes nothing.
func (s *Service) Pause(ctx context.Context, actor Actor) error {
	return s.setPause(ctx, actor, recovery.ActionPause)
}

// Resume ends a pause. A repeat succeeds and changes nothing.
func (s *Service) Resume(ctx context.Context, actor Actor) error {
	return s.setPause(ctx, actor, recovery.ActionResume)
}

func (s *Service) setPause(ctx context.Context, actor Actor, kind recovery.ActionKind) error {
	if err := s.needOperations(); err != nil {
		return err
	}
	return s.change(ctx, func(c *journal.Change) ([]recovery.Action, error) {
		changed, err := recovery.Pause(c, kind == recovery.ActionPause)
		if !changed {
			return nil, err
		}
		return []recovery.Action{actor.storable().did(kind, "", 0)}, err
	})
}

// Holds returns a page of held keys, handoffs among them. The limit defaults to 100.
func (s *Service) Holds(ctx context.Context, q query.HoldQuery) ([]query.Hold, error) {
	if err := s.needOperations(); err != nil {
		return nil, err
	}
	q.Limit = cmp.Or(q.Limit, 100)
	return query.ReadHolds(ctx, s.db, s.config.Integration, q)
}

// SwitchBack says whether another adapter, which sees only the contract's
// tables and the group's offsets, can take over without losing anything.
type SwitchBack struct {
	Paused          bool
	Waiting         map[model.WaitState]int64
	ResendsInFlight int
	// Reasons says why it is not safe, and what to do. It is empty when it is safe.
	Reasons []string
}

var waitAdvice = []struct {
	state  model.WaitState
	advice string
}{
	{model.WaitFailed, "Failed messages that hold their key: %d. Resend or skip them, or drain with holders set to release or skip."},
	{model.WaitHandoff, "Open handoffs: %d. Complete or fail them, or drain with holders set to skip."},
	{model.WaitRetrying, "Messages that wait for a retry: %d. Drain to make them due now."},
	{model.WaitQueued, "Messages that wait their turn in a held key: %d. They run when the key is free."},
}

// CheckSwitchBack answers for this moment: a running replica may park another
// message in the next.
func (s *Service) CheckSwitchBack(ctx context.Context) (SwitchBack, error) {
	if err := s.needOperations(); err != nil {
		return SwitchBack{}, err
	}
	u, err := query.ReadUnfinished(ctx, s.db, s.config.Integration)
	if err != nil {
		return SwitchBack{}, err
	}
	// Another adapter's REQUESTED row may stay so for good, with us or without.
	resends := slices.DeleteFunc(u.Resends, func(r model.Resend) bool { return r.Status == contract.ResendRequested && !isOurs(r.ReplayID) })
	check := SwitchBack{Paused: u.Paused, Waiting: u.Waiting, ResendsInFlight: len(resends)}
	if u.Paused {
		check.Reasons = append(check.Reasons, "The integration is paused, which another adapter would ignore. Resume it.")
	}
	for _, w := range waitAdvice {
		if count := u.Waiting[w.state]; count > 0 {
			check.Reasons = append(check.Reasons, fmt.Sprintf(w.advice, count))
		}
	}
	if len(resends) > 0 {
		check.Reasons = append(check.Reasons,
			fmt.Sprintf("Resends that have not been processed: %d, the oldest of message %q. Wait for them.", len(resends), resends[0].MessageID))
	}
	return check, nil
}
