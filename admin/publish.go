package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"go.opentelemetry.io/otel/propagation"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/access"
)

func (s *server) addPublishRoute() {
	register(s, access.Operate, huma.Operation{
		OperationID: "publish-message", Method: http.MethodPost, Path: integrationPath + "/publish",
		Summary: "Send a new message to the integration's input topic", DefaultStatus: http.StatusAccepted, MaxBodyBytes: maxResendBytes,
	}, s.publish)
}

type publishBody struct {
	Requester
	api.PublishRequest
}

type publishInput struct {
	IntegrationName
	RequesterHeaders
	TraceParent string `header:"traceparent" doc:"W3C trace context, which the record carries on."`
	TraceState  string `header:"tracestate"`
	Body        *publishBody
}

func (s *server) publish(ctx context.Context, in *publishInput) (*reply[api.PublishReceipt], error) {
	service, err := s.serviceOf(ctx, in.IntegrationName)
	if err != nil {
		return nil, err
	}
	body := orEmpty(in.Body)
	actor, err := in.actor(ctx, body.Requester)
	if err != nil {
		return nil, err
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": in.TraceParent, "tracestate": in.TraceState})
	return replyWith(service.Publish(ctx, actor, body.PublishRequest, func() error {
		permitOf(ctx).messageID = body.ID
		err := s.allow(ctx, service.Integration(), access.Payloads)
		if p, ok := errors.AsType[*problem](err); ok {
			p.Text = "This id is journalled, and the payload is not known to be the same, so this is a correction: " + p.Text
		}
		return err
	}))
}
