package replay

import (
	"context"
	"errors"
	"time"

	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

// rule is one way to end attempts.
type rule struct {
	kind  recovery.ActionKind
	actor Actor
	// patience is how long a [notYet] refusal is tried again.
	patience time.Duration
	// unknown is the refusal of an id that the integration has not journalled.
	unknown error
	// decide is given a locked message. No settlements and no error mean that
	// there is nothing left to do.
	decide func(*recovery.Message) ([]recovery.Settlement, error)
}

// notYet is a refusal that may pass within moments.
type notYet struct{ error }

func (e notYet) Unwrap() error { return e.error }

var errRunning = notYet{refuse(CodeRunning, "Message is being processed right now. Try again when that has ended.")}

// settling is one message under a rule.
type settling struct {
	id      string
	changed bool
	err     error
}

// settle applies a rule to the messages, with one transaction for all.
func (s *Service) settle(ctx context.Context, r rule, ids ...string) []*settling {
	all := make([]*settling, len(ids))
	for i, id := range ids {
		all[i] = &settling{id: id}
	}
	for pending, deadline := all, time.Now().Add(r.patience); len(pending) > 0; {
		err := s.needOperations()
		if err == nil {
			err = s.change(ctx, func(c *journal.Change) ([]recovery.Action, error) { return s.apply(c, r, pending) })
		}
		var again []*settling
		for _, p := range pending {
			if err != nil {
				p.changed, p.err = false, err
			} else if refusal, passing := errors.AsType[notYet](p.err); passing {
				p.err, again = refusal.error, append(again, p)
			}
		}
		if pending = again; len(pending) == 0 || time.Now().After(deadline) || backoff.Sleep(ctx, lookAgain) != nil {
			break
		}
	}
	return all
}

func (s *Service) apply(c *journal.Change, r rule, pending []*settling) ([]recovery.Action, error) {
	ids := make([]string, len(pending))
	for i, p := range pending {
		ids[i] = p.id
	}
	messages, err := recovery.LockWithQueues(c, s.journalIDs(ids))
	if err != nil {
		return nil, err
	}
	var settlements []recovery.Settlement
	var actions []recovery.Action
	done := map[model.ID]bool{} // the set may name a message twice
	for _, p := range pending {
		m, err := s.find(messages, p.id)
		if err != nil {
			p.changed, p.err = false, r.unknown
			continue
		}
		decided, err := r.decide(m)
		if p.changed, p.err = len(decided) > 0 && !done[m.ID], err; p.changed {
			done[m.ID], settlements = true, append(settlements, decided...)
			actions = append(actions, r.actor.did(r.kind, m.ID, decided[0].Attempt))
		}
	}
	return actions, recovery.Settle(c, settlements)
}
