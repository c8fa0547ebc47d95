package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

var waitAdvice = []struct {
	state  model.WaitState
	advice string
}{
	{model.WaitFailed, "Failed messages that hold their key: %d. Resend or skip them, or drain with holders set to release or skip."},
	{model.WaitHandoff, "Open handoffs: %d. Complete or fail them, or drain with holders set to skip."},
	{model.WaitRetrying, "Messages that wait for a retry: %d. Drain to make them due now."},
	{model.WaitSnoozed, "Snoozed messages: %d. Wait for them, or drain to make them due now."},
	{model.WaitQueued, "Messages that wait their turn in a held key: %d. They run when the key is free."},
}

// CheckSwitchBack says whether another adapter, which sees only the contract's tables and the
// group's offsets, can take over without losing anything. It answers for this moment: a
// running replica may park another message in the next.
func (s *Service) CheckSwitchBack(ctx context.Context) (api.SwitchBack, error) {
	if err := needOperations(s.db); err != nil {
		return api.SwitchBack{}, err
	}
	u, err := query.ReadUnfinished(ctx, s.db, s.config.Integration)
	if err != nil {
		return api.SwitchBack{}, err
	}
	// Another adapter's REQUESTED row may never be finished, whichever adapter runs, so it is no objection.
	resends := slices.DeleteFunc(u.Resends, func(r model.Resend) bool { return r.Status == contract.ResendRequested && !IsOurs(r.ReplayID) })
	check := api.SwitchBack{
		Paused: u.Paused, ResendsInFlight: len(resends), Reasons: []string{},
		Waiting: api.WaitingCounts{
			Queued: u.Waiting[model.WaitQueued], Retrying: u.Waiting[model.WaitRetrying], Snoozed: u.Waiting[model.WaitSnoozed],
			Failed: u.Waiting[model.WaitFailed], Handoff: u.Waiting[model.WaitHandoff],
		},
	}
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
	check.Safe = len(check.Reasons) == 0
	return check, nil
}
