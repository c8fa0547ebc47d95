package replay

import (
	"cmp"
	"context"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
	"github.com/waybill-go/waybill/journal/recovery"
)

// maxAuditedName keeps the names that a denied caller made up small enough to index.
const maxAuditedName = 1024

// AuditAccess records a payload read or a denial, in the log and, where the
// store has Waybill's tables, in the audit. An empty integration stands for the
// Service's own or, if it serves all, the message's.
func (s *Service) AuditAccess(ctx context.Context, integration string, kind recovery.ActionKind, messageID string, actor Actor) error {
	var unknown error // the entry is written all the same
	if integration = cmp.Or(integration, s.config.Integration); integration == "" && messageID != "" && isStorable(messageID) {
		integration, unknown = query.IntegrationOf(ctx, s.db, model.ID(messageID))
	}
	if unknown != nil {
		s.log.WarnContext(ctx, "an access is filed under no integration", "error", unknown)
	}
	integration = contract.StorableText(integration, maxAuditedName)
	a := actor.storable().did(kind, model.ID(contract.StorableText(messageID, maxAuditedName)), 0)
	s.log.InfoContext(ctx, "operator access", "action", kind, "identity", a.Identity, "requested_by", a.RequestedBy,
		"on", integration, "message_id", string(a.MessageID), "reason", a.Reason)
	if !s.db.Features().Operations {
		return nil
	}
	return s.db.Change(ctx, integration, func(c *journal.Change) error { return recovery.Audit(c, []recovery.Action{a}) })
}
