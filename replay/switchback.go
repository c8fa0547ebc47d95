package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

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
	if err := needOperations(s.db); err != nil {
		return SwitchBack{}, err
	}
	u, err := query.ReadUnfinished(ctx, s.db, s.config.Integration)
	if err != nil {
		return SwitchBack{}, err
	}
	// Another adapter's REQUESTED row may stay so for good, with us or without.
	resends := slices.DeleteFunc(u.Resends, func(r model.Resend) bool { return r.Status == contract.ResendRequested && !IsOurs(r.ReplayID) })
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
