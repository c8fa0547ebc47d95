package operate

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-go/waybill/api"
)

func (s *session) erase() *cobra.Command {
	var request api.EraseRequest
	post := func(dryRun bool) (api.Erasure, error) {
		request.DryRun = dryRun
		return s.api.Erase(s.ctx, s.integration, request, s.requester)
	}
	command := s.newCommand("erase [INTEGRATION]", "Erase the content of messages for good, by id, key, correlation id or tag", s.withIntegration(func([]string) error {
		if request == (api.EraseRequest{}) {
			return Usage("say what to erase, with --id, --key, --key-base64, --correlation-id or --tag")
		}
		preview, err := post(true)
		s.warn(preview.KeyError)
		if err != nil || s.dryRun {
			return result(s, preview, err, func() { s.printErasure("Would erase", preview) })
		}
		if preview.Messages == 0 {
			return &exit{ExitNotFound, "no message matches"}
		}
		s.err.field("Matched", counted(preview.Messages, "message")+" in "+s.integration)
		s.err.field("Such as", join(", ", preview.MessageIDs[:min(len(preview.MessageIDs), 10)]...))
		if err := s.confirm(fmt.Sprintf("Erase the content of %s? It cannot be undone.", counted(preview.Messages, "message"))); err != nil {
			return err
		}
		erased, err := post(false)
		return result(s, erased, err, func() { s.printErasure("Erased", erased) })
	}))
	identifyingFlags(command.Flags(), &request.MessageID, &request.CorrelationID, &request.Key, &request.KeyBase64, &request.Tag)
	return s.confirmed(command)
}

func (s *session) printErasure(verb string, e api.Erasure) {
	s.out.printf("%s %s.\n", verb, counted(e.Messages, "message"))
	if len(e.Remaining) > 0 {
		which := "These copies"
		if listed := int64(len(e.MessageIDs)); listed < e.Messages {
			which = "Of the first " + counted(listed, "message") + ", these copies"
		}
		s.out.printf("\n%s remain in Kafka:\n", which)
		table(s.out, "MESSAGE|KIND|TOPIC|PARTITION|OFFSET", e.Remaining, func(c api.KafkaCopy) []any {
			if c.Partition == nil || c.Offset == nil {
				return []any{c.MessageID, c.Kind, c.Topic, "", ""}
			}
			return []any{c.MessageID, c.Kind, c.Topic, *c.Partition, id(*c.Offset)}
		})
	}
	for _, note := range e.Notes {
		s.out.printf("\n%s\n", note)
	}
}
