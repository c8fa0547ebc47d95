package admin

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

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

func (s *server) serviceOf(name IntegrationName) (*replay.Service, error) {
	if ours := s.service.Integration(); name.Integration != ours {
		return nil, &replay.Error{Code: replay.CodeNotFound, Message: fmt.Sprintf("Integration not found: this is %q.", ours)}
	}
	return s.service, nil
}

type pauseInput struct {
	IntegrationName
	RequesterHeaders
	Body *Requester
}

type pauseState struct {
	Integration string `json:"integration"`
	Paused      bool   `json:"paused"`
}

func (s *server) setPause(paused bool, set func(*replay.Service, context.Context, replay.Actor) error) func(context.Context, *pauseInput) (*reply[pauseState], error) {
	return func(ctx context.Context, in *pauseInput) (*reply[pauseState], error) {
		service, err := s.serviceOf(in.IntegrationName)
		if err != nil {
			return nil, err
		}
		actor, err := in.actor(ctx, orEmpty(in.Body))
		if err != nil {
			return nil, err
		}
		return &reply[pauseState]{pauseState{in.Integration, paused}}, set(service, ctx, actor)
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

type drained struct {
	RetriesDue int `json:"retriesDue"`
	Released   int `json:"released"`
	Skipped    int `json:"skipped"`
	Busy       int `json:"busy" doc:"Left alone because they are running or being resent."`
}

func (s *server) drain(ctx context.Context, in *drainInput) (*reply[drained], error) {
	service, err := s.serviceOf(in.IntegrationName)
	if err != nil {
		return nil, err
	}
	body := orEmpty(in.Body)
	actor, err := in.actor(ctx, body.Requester)
	if err != nil {
		return nil, err
	}
	counts, err := service.Drain(ctx, actor, body.Holders)
	return &reply[drained]{drained(counts)}, err
}

type switchBack struct {
	Safe            bool          `json:"safe"`
	Reasons         []string      `json:"reasons" nullable:"false" doc:"Why it is not safe, and what to do."`
	Paused          bool          `json:"paused"`
	Waiting         waitingCounts `json:"waiting"`
	ResendsInFlight int           `json:"resendsInFlight"`
}

type waitingCounts struct {
	Queued   int64 `json:"queued"`
	Retrying int64 `json:"retrying"`
	Failed   int64 `json:"failed"`
	Handoff  int64 `json:"handoff"`
}

func (s *server) checkSwitchBack(ctx context.Context, in *IntegrationName) (*reply[switchBack], error) {
	service, err := s.serviceOf(*in)
	if err != nil {
		return nil, err
	}
	check, err := service.CheckSwitchBack(ctx)
	waiting := check.Waiting
	return &reply[switchBack]{switchBack{
		Safe: len(check.Reasons) == 0, Reasons: append([]string{}, check.Reasons...), Paused: check.Paused,
		Waiting: waitingCounts{
			waiting[journal.WaitQueued], waiting[journal.WaitRetrying], waiting[journal.WaitFailed], waiting[journal.WaitHandoff],
		},
		ResendsInFlight: check.ResendsInFlight,
	}}, err
}
