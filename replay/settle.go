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
	id string
	// candidates are the journal ids that it may have.
	candidates []model.ID
	// guard may be nil.
	guard Guard

	changed bool
	err     error
}

// byMessageID is the settling of a message that is named by its journal id or its producer's id.
func (s *Service) byMessageID(id string) *settling {
	return &settling{id: id, candidates: s.candidateIDs(id)}
}

// byJournalID is the settling of a message whose journal id is known.
func byJournalID(id model.ID, guard Guard) *settling {
	return &settling{id: string(id), candidates: []model.ID{id}, guard: guard}
}

// settleOne applies a rule to the message that an operator has named.
func (s *Service) settleOne(ctx context.Context, r rule, messageID string) error {
	one := s.byMessageID(messageID)
	s.settle(ctx, s.commitAndLog, r, []*settling{one})
	return one.err
}

// settle applies a rule to the messages, with one transaction for all, and leaves each
// one's result in it. Those that are refused with [notYet] get further transactions.
func (s *Service) settle(ctx context.Context, commit Committer, r rule, all []*settling) {
	for pending, deadline := all, time.Now().Add(r.patience); len(pending) > 0; {
		err := needOperations(s.db)
		if err == nil {
			err = commit(ctx, func(c *journal.Change) ([]recovery.Action, error) { return s.apply(c, r, pending) })
		}
		var again []*settling
		for _, p := range pending {
			if err != nil {
				p.changed, p.err = false, err
			} else if refusal, passing := errors.AsType[notYet](p.err); passing {
				p.err, again = refusal.error, append(again, p)
			}
		}
		if pending = again; len(pending) == 0 || time.Now().After(deadline) || backoff.Sleep(ctx, pollInterval) != nil {
			break
		}
	}
}

func (s *Service) apply(c *journal.Change, r rule, pending []*settling) ([]recovery.Action, error) {
	var ids []model.ID
	for _, p := range pending {
		ids = append(ids, p.candidates...)
	}
	messages, err := recovery.LockWithQueues(c, ids)
	if err != nil {
		return nil, err
	}
	var settlements []recovery.Settlement
	var actions []recovery.Action
	done := map[model.ID]bool{} // a message that is first in two queues is named twice by a drain
	for _, p := range pending {
		p.changed, p.err = false, nil
		m, err := s.find(messages, p.id)
		if err != nil {
			p.err = r.unknown
			continue
		}
		if p.guard != nil {
			p.err = p.guard(m)
		}
		if p.err != nil {
			continue
		}
		var decided []recovery.Settlement
		decided, p.err = r.decide(m)
		if len(decided) > 0 && !done[m.ID] {
			p.changed, done[m.ID] = true, true
			settlements = append(settlements, decided...)
			actions = append(actions, r.actor.did(r.kind, m.ID, decided[0].Attempt))
		}
	}
	return actions, recovery.Settle(c, settlements)
}
