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

// handoffWait allows for an outside job that finishes before its handoff is durable.
const handoffWait = 5 * time.Second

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
		w := waitingIn(m, model.WaitHandoff)
		switch {
		case w == nil:
			return nil, notHandedOff(m, kind)
		case w.Taken:
			return nil, errRunning
		}
		end.MessageID, end.Attempt, end.QueuePosition = m.ID, w.Attempt, &w.QueuePosition
		return []recovery.Settlement{end}, nil
	}
	return s.settleOne(ctx, rule{kind, actor, handoffWait, notYet{errNotFound}, decide}, messageID)
}

// notHandedOff returns the refusal for a message that has no open handoff, or nil if the
// same call has succeeded before. While a resend is in flight, the call may be about the
// new attempt, so it never counts as a repeat.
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
