package replay

import (
	"context"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
)

// Holders says what a drain does with messages that would hold their key until
// somebody acts.
type Holders string

const (
	// KeepHolders leaves them. It is the default.
	KeepHolders Holders = "keep"
	// ReleaseHolders frees the keys of dead-lettered messages, which stay failed
	// and unskipped. Handoffs are left to their jobs.
	ReleaseHolders Holders = "release"
	// SkipHolders skips dead-lettered holders and open handoffs.
	SkipHolders Holders = "skip"
)

// drainPage is how many held keys one transaction changes.
const drainPage = 200

// Drain makes every parked retry and snooze due now, and deals with holders as asked. It
// passes over each held key once; a message that then fails may park again, so
// repeat it until [Service.CheckSwitchBack] has no objection. With an error, the
// counts are of what was done before it.
func (s *Service) Drain(ctx context.Context, actor Actor, holders Holders) (api.Drained, error) {
	holders, err := setting.Choose(holders, KeepHolders, ReleaseHolders, SkipHolders)
	if err != nil {
		return api.Drained{}, refuse(CodeBadRequest, "holders %v.", err)
	}
	var drained api.Drained
	steps := drainSteps(&drained, actor.storable(), holders)
	for page := (query.HoldQuery{Limit: drainPage}); ; {
		holds, err := s.Holds(ctx, page)
		if err != nil || len(holds) == 0 {
			return drained, err
		}
		page.After = holds[len(holds)-1].QueuePosition
		for _, step := range steps {
			messages := s.firstIn(holds, step.states)
			s.settle(ctx, s.commitAndLog, step.rule(), messages)
			for _, result := range messages {
				switch {
				case result.changed:
					*step.count++
				case CodeOf(result.err) != "":
					drained.Busy++
				case result.err != nil:
					return drained, result.err
				}
			}
		}
	}
}

// drainStep is what a drain does to the first message of a queue in certain states.
type drainStep struct {
	kind   recovery.ActionKind
	actor  Actor
	states []model.WaitState
	// count is the figure of the answer that each change adds to.
	count *int
}

func drainSteps(d *api.Drained, actor Actor, holders Holders) []drainStep {
	steps := []drainStep{{recovery.ActionRetryNow, actor, []model.WaitState{model.WaitRetrying, model.WaitSnoozed}, &d.RetriesDue}}
	switch holders {
	case ReleaseHolders:
		return append(steps, drainStep{recovery.ActionRelease, actor, []model.WaitState{model.WaitFailed}, &d.Released})
	case SkipHolders:
		return append(steps, drainStep{recovery.ActionSkip, actor, []model.WaitState{model.WaitFailed, model.WaitHandoff}, &d.Skipped})
	default:
		return steps
	}
}

// firstIn returns the first message of each held key that is in one of the states.
func (s *Service) firstIn(holds []query.Hold, states []model.WaitState) (messages []*target) {
	for _, h := range holds {
		if slices.Contains(states, h.State) {
			messages = append(messages, s.byMessageID(h.MessageID))
		}
	}
	return messages
}

// rule checks the state again, since it may have changed before the lock.
func (d drainStep) rule() rule {
	return rule{kind: d.kind, actor: d.actor, unknown: errNotFound, decide: func(m *recovery.Message) ([]recovery.Settlement, error) {
		w := waitingIn(m, d.states...)
		switch {
		case w == nil:
			return nil, nil
		case w.Taken || len(InFlight(m)) > 0:
			return nil, errRunning
		case d.kind == recovery.ActionSkip:
			return []recovery.Settlement{skipped(m, w.Attempt, &w.QueuePosition, d.actor)}, nil
		}
		return []recovery.Settlement{{MessageID: m.ID, Attempt: w.Attempt, QueuePosition: &w.QueuePosition, DueNow: d.kind == recovery.ActionRetryNow}}, nil
	}}
}
