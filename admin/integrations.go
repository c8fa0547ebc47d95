package admin

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/access"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/replay"
)

const integrationPath = "/admin/integrations/{integration}"

func (s *server) addIntegrationRoutes() {
	register(s, access.Operate, huma.Operation{
		OperationID: "pause-integration", Method: http.MethodPost, Path: integrationPath + "/pause",
		Summary: "Stop every replica from starting messages",
	}, s.setPause(true, (*replay.Service).Pause))
	register(s, access.Operate, huma.Operation{
		OperationID: "resume-integration", Method: http.MethodPost, Path: integrationPath + "/resume",
		Summary: "End a pause",
	}, s.setPause(false, (*replay.Service).Resume))
	register(s, access.Own, huma.Operation{
		OperationID: "drain-integration", Method: http.MethodPost, Path: integrationPath + "/drain",
		Summary: "Make every retry due now, and release or skip holders",
	}, s.drain)
	register(s, access.Read, huma.Operation{
		OperationID: "check-switch-back", Method: http.MethodGet, Path: integrationPath + "/switch-back",
		Summary: "Say whether another adapter can safely take over",
	}, s.checkSwitchBack)
}

// IntegrationName is the path parameter of the routes about a whole integration.
type IntegrationName struct {
	Integration string `path:"integration"`
}

func (s *server) serviceOf(ctx context.Context, name IntegrationName) (*replay.Service, error) {
	return s.service.For(ctx, name.Integration)
}

type pauseInput struct {
	IntegrationName
	RequesterHeaders
	Body *Requester
}

func (s *server) setPause(paused bool, set func(*replay.Service, context.Context, replay.Actor) error) func(context.Context, *pauseInput) (*reply[api.PauseState], error) {
	return func(ctx context.Context, in *pauseInput) (*reply[api.PauseState], error) {
		service, err := s.serviceOf(ctx, in.IntegrationName)
		if err != nil {
			return nil, err
		}
		actor, err := in.actor(ctx, orEmpty(in.Body))
		if err != nil {
			return nil, err
		}
		return &reply[api.PauseState]{api.PauseState{Integration: in.Integration, Paused: paused}}, set(service, ctx, actor)
	}
}

type drainBody struct {
	Requester
	Holders replay.Holders `json:"holders,omitempty" enum:"keep,release,skip" doc:"What to do with messages that hold their key. The default is keep."`
}

type drainInput struct {
	IntegrationName
	RequesterHeaders
	Body *drainBody
}

func (s *server) drain(ctx context.Context, in *drainInput) (*reply[api.Drained], error) {
	service, err := s.serviceOf(ctx, in.IntegrationName)
	if err != nil {
		return nil, err
	}
	body := orEmpty(in.Body)
	actor, err := in.actor(ctx, body.Requester)
	if err != nil {
		return nil, err
	}
	counts, err := service.Drain(ctx, actor, body.Holders)
	return &reply[api.Drained]{api.Drained(counts)}, err
}

func (s *server) checkSwitchBack(ctx context.Context, in *IntegrationName) (*reply[api.SwitchBack], error) {
	service, err := s.serviceOf(ctx, *in)
	if err != nil {
		return nil, err
	}
	check, err := service.CheckSwitchBack(ctx)
	waiting := check.Waiting
	return &reply[api.SwitchBack]{api.SwitchBack{
		Safe: len(check.Reasons) == 0, Reasons: append([]string{}, check.Reasons...), Paused: check.Paused,
		Waiting: api.WaitingCounts{
			Queued: waiting[journal.WaitQueued], Retrying: waiting[journal.WaitRetrying],
			Failed: waiting[journal.WaitFailed], Handoff: waiting[journal.WaitHandoff],
		},
		ResendsInFlight: check.ResendsInFlight,
	}}, err
}
