package admin

import "github.com/waybill-go/waybill/replay"

func (s *server) addHandoffRoutes() {
	s.addMessageAction("complete-handoff", "/handoff/complete",
		"Record that the outside job finished the message's work", "COMPLETED", (*replay.Service).CompleteHandoff)
	s.addMessageAction("fail-handoff", "/handoff/fail",
		"Dead-letter a handed-off message, with the reason as its failure", "FAILED", (*replay.Service).FailHandoff)
}
