package admin

import (
	"context"

	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/replay"
)

func (s *server) auditRead(ctx context.Context, integration, messageID string) error {
	actor := replay.Actor{Identity: principalOf(ctx).Identity, Reason: permitOf(ctx).operation}
	return s.service.AuditAccess(ctx, integration, journal.ActionReadPayload, messageID, actor)
}

func (s *server) auditDenial(ctx context.Context, integration, messageID, reason string) {
	actor := replay.Actor{Identity: principalOf(ctx).Identity, Reason: reason}
	if err := s.service.AuditAccess(ctx, integration, journal.ActionDenied, messageID, actor); err != nil {
		s.log.ErrorContext(ctx, "a denial could not be audited", "error", err)
	}
}
