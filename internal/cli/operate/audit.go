package operate

import (
	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/access"
	"github.com/waybill-go/waybill/internal/client"
)

func (s *session) audit() *cobra.Command {
	var action, identity, messageID, jobID string
	command := s.newCommand("audit [INTEGRATION]", "List changes, payload reads and denials, newest first", func([]string) error {
		route := client.At("audit").With("integration", s.integration).
			With("action", action).With("identity", identity).With("messageId", messageID).With("jobId", jobID)
		page, err := client.List(s.ctx, s.api, route, s.page, func(p *api.AuditPage) (*[]api.Action, string) { return &p.Actions, p.NextCursor })
		return result(s, page, err, func() {
			table(s.out, "AT|INTEGRATION|ACTION|OF|IDENTITY|REQUESTED BY|REASON", page.Actions, func(a api.Action) []any {
				if a.MessageID == "" && a.JobID != 0 {
					a.MessageID = "job " + id(a.JobID)
				}
				return []any{a.At, a.Integration, a.Action, a.MessageID, a.Identity, a.RequestedBy, a.Reason}
			})
			s.more(page.NextCursor)
		})
	})
	flags := command.Flags()
	flags.StringVar(&action, "action", "", "only this action, such as resend, read-payload or denied")
	flags.StringVar(&identity, "identity", "", "only this authenticated identity")
	flags.StringVar(&messageID, "id", "", "only this message")
	flags.StringVar(&jobID, "job", "", "only this job, with what it did to each message")
	s.completeFlag(command, "job", s.jobIDs)
	return s.paged(command)
}

func (s *session) whoami() *cobra.Command {
	return s.newCommand("whoami", "Show your token's identity and roles", func([]string) error {
		me, err := client.Get[access.Principal](s.ctx, s.api, client.At("whoami"))
		return result(s, me, err, func() {
			s.out.field("Identity", me.Identity)
			for _, grant := range me.Grants {
				s.out.field("Role", grant)
			}
		})
	})
}
