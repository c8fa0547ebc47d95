package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"go.opentelemetry.io/otel/propagation"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/auth"
	"github.com/waybill-go/waybill/replay"
)

func (s *server) addPublishRoute() {
	registerChange(s, auth.Operate, huma.Operation{
		OperationID: "publish-message", Method: http.MethodPost, Path: integrationPath + "/publish",
		Summary: "Send a new message to the integration's own input topic", DefaultStatus: http.StatusAccepted, MaxBodyBytes: maxPayloadBody,
	}, s.publish)
}

type publishBody struct {
	Requester
	api.PublishRequest
	// Headers takes the place of the request's, to be decoded within a limit.
	Headers headerMap `json:"headers,omitempty" doc:"Further record headers, up to 1,000. No name may start with x-bip- or x-waybill-."`
}

type publishInput struct {
	IntegrationName
	RequesterHeaders
	TraceParent string `header:"traceparent" doc:"W3C trace context, which the record carries on."`
	TraceState  string `header:"tracestate"`
	Body        *publishBody
}

func (in publishInput) requester() Requester { return orEmpty(in.Body).Requester }

func (s *server) publish(ctx context.Context, service *replay.Service, actor replay.Actor, in publishInput) (api.PublishReceipt, error) {
	body := orEmpty(in.Body)
	body.PublishRequest.Headers = body.Headers
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": in.TraceParent, "tracestate": in.TraceState})
	return service.Publish(ctx, actor, body.PublishRequest, func() error {
		accessOf(ctx).messageID = body.ID
		err := s.allow(ctx, service.Integration(), auth.Payloads)
		if p, ok := errors.AsType[*problem](err); ok {
			p.Text = "This id is journalled, and the payload is not known to be the same, so this is a correction: " + p.Text
		}
		return err
	})
}
