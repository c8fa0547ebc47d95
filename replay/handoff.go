package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

// handoffPatience allows for a job that finishes before its handoff is durable.
const handoffPatience = 5 * time.Second

// CompleteHandoff records that the outside job finished the message's work, and
// frees its key. A repeat succeeds and changes nothing. If the message is not
// handed off, it waits five seconds for that before it refuses.
func (s *Service) CompleteHandoff(ctx context.Context, messageID string, actor Actor) error {
	return s.endHandoff(ctx, messageID, actor.storable(), recovery.ActionCompleteHandoff, recovery.Settlement{Status: contract.StatusCompleted})
}

// FailHandoff has the message dead-lettered, with the actor's reason as its
// failure. It waits and repeats as [Service.CompleteHandoff] does.
func (s *Service) FailHandoff(ctx context.Context, messageID string, actor Actor) error {
	actor = actor.storable()
	return s.endHandoff(ctx, messageID, actor, recovery.ActionFailHandoff, recovery.Settlement{DeadLetterError: cmp.Or(actor.Reason, "The outside job failed.")})
}

func (s *Service) endHandoff(ctx context.Context, messageID string, actor Actor, kind recovery.ActionKind, end recovery.Settlement) error {
	decide := func(m *recovery.Message) ([]recovery.Settlement, error) {
		i := slices.IndexFunc(m.Waiting, func(w recovery.Waiting) bool { return w.State == model.WaitHandoff })
		switch {
		case i < 0:
			return nil, notHandedOff(m, kind)
		case m.Waiting[i].Taken:
			return nil, errRunning
		}
		end.MessageID, end.Attempt, end.QueuePosition = m.ID, m.Waiting[i].Attempt, &m.Waiting[i].QueuePosition
		return []recovery.Settlement{end}, nil
	}
	return s.settleOne(ctx, rule{kind, actor, handoffPatience, notYet{errNotFound}, decide}, messageID)
}

// notHandedOff returns nil for a repeat. While a resend is in flight, the call
// may be about the new attempt, so it never counts as one.
func notHandedOff(m *recovery.Message, kind recovery.ActionKind) error {
	if len(InFlight(m)) == 0 {
		if slices.Contains(m.Actions, kind) {
			return nil
		}
		for _, done := range m.Actions {
			if done == recovery.ActionCompleteHandoff || done == recovery.ActionFailHandoff || done == recovery.ActionSkip {
				return refuse(CodeNotHandedOff, "Message is not handed off: attempt %d was ended by %s.", m.Envelope.Attempt, done)
			}
		}
	}
	return notYet{refuse(CodeNotHandedOff, "Message is not handed off: attempt %d is %s.", m.Envelope.Attempt, m.Status)}
}
