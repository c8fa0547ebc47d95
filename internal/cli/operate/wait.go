package operate

import (
	"fmt"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

// awaitResend succeeds only if this resend completes. The message's state does
// not say so, since another resend may replace it or follow it.
func (s *session) awaitResend(messageID string, receipt api.ResendReceipt) error {
	s.err.printf("Waiting for the outcome; Ctrl-C stops only the waiting.\n")
	var outcome resendOutcome
	read := func() (api.MessageDetail, error) { return s.api.Message(s.ctx, s.integration, messageID) }
	m, err := poll(s, read, func(m api.MessageDetail) bool {
		outcome = outcomeOf(m, receipt)
		return outcome.ended
	})
	err = result(s, m, err, func() { s.out.printf("%s: %s\n", m.MessageID, outcome.text) })
	if err == nil && !outcome.completed {
		return &exit{ExitAttention, fmt.Sprintf("attempt %d did not complete", receipt.Attempt)}
	}
	return err
}

type resendOutcome struct {
	ended, completed bool
	text             string
}

func outcomeOf(m api.MessageDetail, receipt api.ResendReceipt) resendOutcome {
	own := api.Attempt{Status: "not in the timeline"}
	for _, event := range m.Timeline {
		if r := event.Resend; r != nil && r.ReplayID == receipt.ReplayID && r.Status == contract.ResendFailed {
			return resendOutcome{ended: true, text: join(": ", "this resend was withdrawn", r.Error)}
		}
		if a := event.Attempt; a != nil && a.Number == receipt.Attempt {
			own = *a
		}
	}
	if m.Attempt > receipt.Attempt {
		text := fmt.Sprintf("attempt %d has followed, and attempt %d is %s", m.Attempt, receipt.Attempt, own.Status)
		return resendOutcome{ended: true, completed: own.Status == contract.StatusCompleted, text: join(": ", text, own.Error)}
	}
	return resendOutcome{
		ended:     m.Attempt == receipt.Attempt && m.State != api.StateWaiting,
		completed: m.State == api.StateCompleted,
		text:      join(": ", string(m.State), m.Error),
	}
}
