package operate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/internal/safetext"
)

// keySettings are an integration's keys, which open its error bodies here and never at the server.
type keySettings struct {
	Keys     setting.Secret `env:"WAYBILL_ENCRYPTION_KEYS"`
	KeysFile string         `env:"WAYBILL_ENCRYPTION_KEYS_FILE"`
}

func (s *session) errorBodies() *cobra.Command {
	command := s.newCommand("error-bodies MESSAGE", "Print the answers on which a message's steps failed; the read is audited", func(args []string) error {
		kept, err := s.api.ErrorBodies(s.ctx, s.integration, args[0])
		if err == nil {
			err = s.decrypt(kept)
		}
		return result(s, kept, err, func() {
			if len(kept.Bodies) == 0 {
				s.out.printf("No error body is kept. An integration keeps them with WAYBILL_KEEP_ERROR_BODIES=true and payload capture on, until they expire.\n")
			}
			for _, body := range kept.Bodies {
				s.printErrorBody(body)
			}
		})
	})
	command.Long = command.Short + ".\nEncrypted ones are opened with the integration's keys in WAYBILL_ENCRYPTION_KEYS."
	return command
}

// decrypt opens the bodies in place. One that does not open stays as it is, with a warning.
func (s *session) decrypt(kept api.ErrorBodies) error {
	if !slices.ContainsFunc(kept.Bodies, func(b api.ErrorBody) bool { return b.Encrypted != nil }) {
		return nil
	}
	var given keySettings
	if err := setting.Parse(&given, s.environ); err != nil {
		return Usage("%v", err)
	}
	keys, err := payloadcrypt.Load(given.Keys, given.KeysFile)
	if err != nil {
		return Usage("%v", err)
	}
	for i, body := range kept.Bodies {
		if body.Encrypted == nil {
			continue
		}
		text, err := keys.Open(contract.ErrorBodyID(kept.JournalID), body.Encrypted)
		if err != nil {
			s.err.printf("The body of step %s is encrypted, and WAYBILL_ENCRYPTION_KEYS has no key that opens it.\n", body.Step)
			continue
		}
		kept.Bodies[i].Text, kept.Bodies[i].Encrypted = string(text), nil
	}
	return nil
}

func (s *session) printErrorBody(b api.ErrorBody) {
	var note string
	switch {
	case b.Encrypted != nil:
		note = "encrypted"
	case b.Cut:
		note = "only its start"
	case b.Text == "":
		note = "with no body"
	}
	s.out.printf("%s  attempt %s, step %s: answered %s\n", b.OccurredAt, b.Attempt, b.Step, join(", ", fmt.Sprint(b.StatusCode), note))
	// The indentation keeps a target's text from passing for a line of ours.
	for line := range strings.Lines(safetext.Block(b.Text)) {
		fmt.Fprintln(s.out, "    "+strings.TrimRight(line, "\r\n"))
	}
}

func hasErrorBody(m api.MessageDetail) bool {
	return slices.ContainsFunc(m.Timeline, func(e api.Event) bool {
		return e.Attempt != nil && slices.ContainsFunc(e.Attempt.Steps, func(step api.Step) bool { return step.HasErrorBody })
	})
}
