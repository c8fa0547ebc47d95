package admin

import (
	"context"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/replay"
)

func (s *server) addAuditRoutes() {
	register(s, auth.Read, get("list-audit", "/admin/audit", "List the audit log, newest first"), s.listAudit)
	registerChange(s, auth.Own, post("erase-messages", integrationPath+"/erase", "Erase messages' content from every table"), erase)
}

type auditInput struct {
	IntegrationFilter
	api.AuditFilter
	api.Page
}

func (s *server) listAudit(ctx context.Context, in *auditInput) (*reply[api.AuditPage], error) {
	listed, err := s.listed(ctx, in.IntegrationFilter)
	if err != nil {
		return nil, err
	}
	return replyWith(s.directory.Audit(ctx, listed, in.AuditFilter, in.Page))
}

type eraseBody struct {
	Requester
	api.EraseRequest
}

func (b *eraseBody) UnmarshalJSON(data []byte) error {
	type plain eraseBody
	return decodeStrictly(data, (*plain)(b))
}

type eraseInput struct {
	IntegrationName
	RequesterHeaders
	Body *eraseBody
}

func (in eraseInput) requester() Requester { return orEmpty(in.Body).Requester }

func erase(ctx context.Context, service *replay.Service, actor replay.Actor, in eraseInput) (api.Erasure, error) {
	return service.Erase(ctx, actor, orEmpty(in.Body).EraseRequest)
}
