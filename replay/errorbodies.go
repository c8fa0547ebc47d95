package replay

import (
	"context"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal/query"
)

// ErrorBodies returns the answers that a message's failed steps have kept. Like a payload, an
// encrypted one stays so. The caller audits the read: see [Directory.AuditAccess].
func (s *Service) ErrorBodies(ctx context.Context, messageID string) (api.ErrorBodies, error) {
	id, err := s.journalID(ctx, messageID)
	if err != nil {
		return api.ErrorBodies{}, err
	}
	bodies, err := query.ReadErrorBodies(ctx, s.db, s.config.Integration, id)
	return api.ErrorBodies{JournalID: string(id), Bodies: bodies}, err
}
