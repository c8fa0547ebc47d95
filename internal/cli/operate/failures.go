package operate

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
)

// integrationFailures is one integration's failure groups.
type integrationFailures struct {
	Integration string `json:"integration"`
	api.GroupPage
}

type failureReport struct {
	Integrations []integrationFailures `json:"integrations"`
}

func (s *session) readFailures() ([]integrationFailures, error) {
	integrations, err := s.integrations()
	if err != nil {
		return nil, err
	}
	all := []integrationFailures{}
	for _, i := range integrations {
		page, err := s.api.Groups(s.ctx, i.Name, s.rows())
		if err != nil {
			return nil, err
		}
		all = append(all, integrationFailures{i.Name, page})
	}
	return all, nil
}

func (s *session) failures() *cobra.Command {
	return s.paged(s.newCommand("failures [INTEGRATION]", "Show failed messages by cause, the largest first", func([]string) error {
		all, err := s.readFailures()
		return result(s, failureReport{all}, err, func() {
			var first *integrationFailures
			for _, f := range all {
				s.warnIfBehind(f.Integration, f.Freshness.Current)
				for _, group := range f.Groups {
					s.printGroup(f.Integration, group)
					first = cmp.Or(first, &f)
				}
				s.printMoreHint(f.NextCursor)
			}
			if first == nil {
				s.out.printf("No failed messages.\n")
				return
			}
			s.err.printf("Mend a cause, then paste its resend line: it shows a preview and asks first.\n")
			s.err.printf("To give up on a cause instead, change resend to skip.\n")
		})
	}))
}

// printGroup does without a table, so that a cause is never cut short.
func (s *session) printGroup(integration string, g api.Group) {
	s.out.printf("%s in %s: %s\n", counted(g.Count, "message"), integration, g.Cause)
	s.out.printf("  When:    %s to %s\n", g.FirstAt, g.LastAt)
	if g.Example != g.Cause {
		s.out.printf("  Latest:  %s\n", g.Example)
	}
	s.out.printf("  Look:    %s\n", s.line("show", "--", g.ExampleID))
	s.out.printf("  Resend:  %s\n\n", s.line("resend", "-i", integration, "--group", g.ID))
}
