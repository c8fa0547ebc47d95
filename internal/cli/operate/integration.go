package operate

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
)

func (s *session) pause(verb, short string, call func(*client.Client, context.Context, string, api.Requester) (api.PauseState, error)) *cobra.Command {
	return s.audited(s.newCommand(verb+" [INTEGRATION]", short, s.withIntegration(func([]string) error {
		state, err := call(s.api, s.ctx, s.integration, s.requester)
		return result(s, state, err, func() {
			s.out.printf("%s is %sd.\n", state.Integration, verb)
			if state.Paused {
				s.suggest("It stays so, through restarts too, until", "resume", "--", state.Integration)
			}
		})
	})))
}

func (s *session) drain() *cobra.Command {
	holders := client.KeepHolders
	command := s.newCommand("drain [INTEGRATION]", "Make every retry due now, and release or skip what holds a key", s.withIntegration(func([]string) error {
		before, err := s.api.SwitchBack(s.ctx, s.integration)
		if err != nil || s.dryRun {
			return result(s, before, err, func() { printWaiting(s.out, before.Waiting) })
		}
		printWaiting(s.err, before.Waiting)
		if err := s.confirm("Make the retries due now, and " + string(holders) + " the holders?"); err != nil {
			return err
		}
		d, err := s.api.Drain(s.ctx, s.integration, holders, s.requester)
		return result(s, d, err, func() {
			s.out.printf("Made due: %s. Released: %s. Skipped: %s. Busy, and left alone: %s.\n", d.RetriesDue, d.Released, d.Skipped, d.Busy)
			s.suggest("See what remains", "switch-back", "--", s.integration)
		})
	}))
	choiceFlag(command, &holders, "holders", "what to do with messages that hold their key", client.KeepHolders, client.ReleaseHolders, client.SkipHolders)
	return s.confirmed(command)
}

func printWaiting(out *screen, w api.WaitingCounts) {
	out.printf("Retrying: %s. Snoozed: %s. Failed and holding a key: %s. Handed off: %s. Queued behind those: %s.\n",
		w.Retrying, w.Snoozed, w.Failed, w.Handoff, w.Queued)
}

func (s *session) switchBack() *cobra.Command {
	return s.newCommand("switch-back [INTEGRATION]", "Say whether another adapter can safely take over", s.withIntegration(func([]string) error {
		check, err := s.api.SwitchBack(s.ctx, s.integration)
		err = result(s, check, err, func() {
			if check.Safe {
				s.out.printf("Another adapter can take over %s.\n", s.integration)
			}
			for _, reason := range check.Reasons {
				s.out.printf("%s\n", reason)
			}
		})
		if err == nil && !check.Safe {
			return &exit{ExitAttention, "it is not safe for another adapter to take over"}
		}
		return err
	}))
}
