package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/access"
	"github.com/waybill-go/waybill/replay"
)

const (
	messagePath = "/admin/messages/{messageId}"
	resendPath  = messagePath + "/resend"
	// maxResendBytes leaves room for a corrected payload.
	maxResendBytes = 8 << 20
)

func (s *server) addMessageRoutes() {
	register(s, access.Operate, huma.Operation{
		OperationID: "resend-message", Method: http.MethodPost, Path: resendPath,
		Summary: "Publish a message again as its next attempt", DefaultStatus: http.StatusAccepted, MaxBodyBytes: maxResendBytes,
	}, s.resend)
	s.addMessageAction("skip-message", "/skip", "Give up on a failed or waiting message, and free its key", "SKIPPED", s.service.Skip)
}

type messageInput struct {
	RequesterHeaders
	MessageID string `path:"messageId"`
	Body      *Requester
}

type messageReceipt struct {
	Status      string `json:"status" enum:"SKIPPED,COMPLETED,FAILED"`
	MessageID   string `json:"messageId"`
	Integration string `json:"integration"`
}

// addMessageAction adds a route that changes one message, and needs only a requester.
func (s *server) addMessageAction(id, suffix, summary, status string, act func(context.Context, string, replay.Actor) error) {
	op := huma.Operation{OperationID: id, Method: http.MethodPost, Path: messagePath + suffix, Summary: summary}
	register(s, access.Operate, op, func(ctx context.Context, in *messageInput) (*reply[messageReceipt], error) {
		actor, err := in.actor(ctx, orEmpty(in.Body))
		if err == nil {
			err = s.allow(ctx, s.service.Integration())
		}
		if err == nil {
			err = act(ctx, in.MessageID, actor)
		}
		return &reply[messageReceipt]{messageReceipt{status, in.MessageID, s.service.Integration()}}, err
	})
}

type resendBody struct {
	Requester
	RedoSteps              stepList `json:"redoSteps,omitempty" doc:"Delivered steps to run again, by step id or idempotency key."`
	RedoStepsSnake         stepList `json:"redo_steps,omitempty" hidden:"true"`
	Supersede              bool     `json:"supersede,omitempty" doc:"Replace a different resend that is still in flight."`
	CorrectedPayload       *string  `json:"correctedPayload,omitempty" doc:"Text to publish in place of the stored payload."`
	CorrectedPayloadBase64 []byte   `json:"correctedPayloadBase64,omitempty" doc:"Bytes to publish in place of the stored payload."`
}

// stepList also takes one string as a list of one, and a boolean as none (RSD-4).
type stepList []string

func (l *stepList) UnmarshalJSON(data []byte) error {
	var steps []*string
	switch data[0] {
	case 't', 'f', 'n':
		return nil
	case '"':
		data = []byte("[" + string(data) + "]")
	}
	if json.Unmarshal(data, &steps) != nil || slices.Contains(steps, nil) {
		return errors.New("redoSteps must be a list of strings")
	}
	*l = make(stepList, len(steps))
	for i, step := range steps {
		(*l)[i] = *step
	}
	return nil
}

type resendInput struct {
	RequesterHeaders
	MessageID string `path:"messageId"`
	Body      *resendBody
}

type resendReceipt struct {
	Status      contract.ResendStatus `json:"status" enum:"PUBLISHED"`
	MessageID   string                `json:"messageId"`
	Integration string                `json:"integration"`
	TargetTopic string                `json:"targetTopic"`
	Topic       string                `json:"topic" doc:"The same as targetTopic."`
	Attempt     int32                 `json:"attempt"`
	ReplayID    string                `json:"replayId" format:"uuid"`
	Error       *string               `json:"error" doc:"Always null."`
	ErrorCode   *string               `json:"errorCode" doc:"Always null."`
}

type resendOutput struct {
	Location string `header:"Location"`
	Body     resendReceipt
}

func (s *server) resend(ctx context.Context, in *resendInput) (*resendOutput, error) {
	body := orEmpty(in.Body)
	actor, err := in.actor(ctx, body.Requester)
	if err != nil {
		return nil, err
	}
	request := replay.Request{MessageID: in.MessageID, RedoSteps: body.RedoSteps, Supersede: body.Supersede}
	if len(request.RedoSteps) == 0 {
		request.RedoSteps = body.RedoStepsSnake
	}
	if request.Payload, err = body.correction(); err != nil {
		return nil, err
	}
	var also []access.Right
	if request.Payload != nil {
		also = append(also, access.Payloads)
	}
	if err := s.allow(ctx, s.service.Integration(), also...); err != nil {
		return nil, err
	}
	receipt, err := s.service.Resend(ctx, actor, request)
	if err != nil {
		return nil, err
	}
	return &resendOutput{
		Location: "/admin/messages/" + url.PathEscape(in.MessageID) + "/resend",
		Body: resendReceipt{
			Status: contract.ResendPublished, MessageID: receipt.MessageID, Integration: receipt.Integration,
			TargetTopic: receipt.Topic, Topic: receipt.Topic, Attempt: receipt.Attempt, ReplayID: receipt.ReplayID.String(),
		},
	}, nil
}

// correction returns nil when the stored payload is to be sent.
func (b resendBody) correction() ([]byte, error) {
	payload := b.CorrectedPayloadBase64
	if b.CorrectedPayload != nil {
		if payload != nil {
			return nil, newProblem(http.StatusBadRequest, "Give correctedPayload or correctedPayloadBase64, not both.")
		}
		payload = append([]byte{}, *b.CorrectedPayload...)
	}
	return payload, nil
}
