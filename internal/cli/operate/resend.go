package operate

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/api/client"
)

type resendFlags struct {
	api.ResendRequest
	payloadFile string
	wait        bool
}

func (s *session) resend() *cobra.Command {
	var one resendFlags
	command := s.oneOrMany(api.BulkResend, "Resend one message, or many as a job",
		[]string{"redo", "supersede", "payload-file", "wait"}, func(messageID string) error { return s.resendOne(messageID, one) })
	command.Example = "  waybill resend order-17 --wait\n  waybill resend -i orders --group GROUP --rate 20\n  waybill resend -i orders --error timeout --since 2h"
	flags := command.Flags()
	flags.StringArrayVar(&one.RedoSteps, "redo", nil, "one message: run this delivered `step` again; may be repeated")
	flags.BoolVar(&one.Supersede, "supersede", false, "one message: replace a resend that is still in flight")
	flags.StringVar(&one.payloadFile, "payload-file", "", "one message: send this `file` in place of the stored payload")
	flags.BoolVar(&one.wait, "wait", false, "one message: wait for its outcome")
	return command
}

func (s *session) skip() *cobra.Command {
	return s.oneOrMany(api.BulkSkip, "Give up on one message, or on many as a job", nil, func(messageID string) error {
		return change(s, (*client.Client).Skip, messageID, s.requester, "Skipped %s.")
	})
}

func (s *session) resendOne(messageID string, flags resendFlags) (err error) {
	flags.Requester = s.requester
	if flags.payloadFile != "" {
		if flags.CorrectedPayloadBase64, err = os.ReadFile(flags.payloadFile); err != nil {
			return Usage("%v", err)
		}
	}
	receipt, err := s.api.Resend(s.ctx, s.integration, messageID, flags.ResendRequest)
	if err != nil || !flags.wait {
		return result(s, receipt, err, func() {
			s.out.printf("Published %s to %s as attempt %s.\n", receipt.MessageID, receipt.Topic, receipt.Attempt)
			s.next("See whether it has completed", "show", "-i", receipt.Integration, "--", messageID)
		})
	}
	s.err.printf("Published as attempt %s. Waiting for the outcome; Ctrl-C stops only the waiting.\n", receipt.Attempt)
	read := func() (api.MessageDetail, error) { return s.api.Message(s.ctx, s.integration, messageID) }
	m, err := poll(s, read, func(m api.MessageDetail) bool {
		return m.Attempt >= receipt.Attempt && m.State != api.StateWaiting
	})
	err = result(s, m, err, func() { s.out.printf("%s: %s\n", m.MessageID, join(": ", string(m.State), m.Error)) })
	if err == nil && m.State != api.StateCompleted {
		return &exit{ExitAttention, fmt.Sprintf("attempt %d did not complete", m.Attempt)}
	}
	return err
}
