package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/broker"
	"github.com/waybill-go/waybill/internal/outbound"
	"github.com/waybill-go/waybill/journal"
)

// Publish sends a new message to the integration's input topic, and returns once
// the broker has acknowledged it. The audit entry is committed first, so nothing
// is sent unaudited; a failure gets a second entry. Once begun, it is seen
// through even if ctx ends.
func (s *Service) Publish(ctx context.Context, actor Actor, request api.PublishRequest) (api.PublishReceipt, error) {
	if err := s.needOne(); err != nil {
		return api.PublishReceipt{}, err
	}
	record, id, err := s.newRecord(ctx, request)
	if err != nil {
		return api.PublishReceipt{}, err
	}
	ctx = context.WithoutCancel(ctx)
	audit := func(kind journal.ActionKind, actor Actor) error {
		return s.change(ctx, func(*journal.Change) ([]journal.Action, error) {
			return []journal.Action{actor.storable().did(kind, id, 0)}, nil
		})
	}
	if err := audit(journal.ActionPublish, actor); err != nil {
		return api.PublishReceipt{}, err
	}
	if err := s.config.Broker.Publish(ctx, record); err != nil {
		actor.Reason = err.Error()
		if err := audit(journal.ActionPublishFailed, actor); err != nil {
			s.log.ErrorContext(ctx, "a failed publish is not in the audit", "message_id", id, "error", err)
		}
		return api.PublishReceipt{}, unacknowledged(id, err)
	}
	return api.PublishReceipt{
		Status: string(contract.ResendPublished), MessageID: id, Integration: s.config.Integration,
		Topic: record.Topic, Sealed: contract.IsSealed(record.Value),
	}, nil
}

func unacknowledged(id string, err error) error {
	text := contract.ErrorText(err.Error())
	switch {
	case errors.Is(err, broker.ErrTooLarge):
		return &Error{Code: CodeTooLarge, Message: "Nothing was published: " + text + ".", cause: err}
	case broker.Refused(err):
		return &Error{Code: CodePublishFailed, Message: "Nothing was published: " + text, cause: err}
	}
	text = fmt.Sprintf("%s. It may have arrived all the same, so repeat the request with the id %q.", text, id)
	return &Error{Code: CodePublishFailed, Message: text, cause: err}
}

func (s *Service) newRecord(ctx context.Context, r api.PublishRequest) (record contract.Record, id string, err error) {
	event := outbound.Event{
		To: s.config.Integration, Topic: cmp.Or(s.config.InputTopic, s.config.Topic),
		ID: r.ID, Type: r.Type, Key: r.Key, CorrelationID: r.CorrelationID, SchemaVersion: r.SchemaVersion,
	}
	if event.Payload, event.ContentType, err = payloadOf(r); err != nil {
		return record, "", err
	}
	if err := s.canSeal(event.Payload); err != nil {
		return record, "", err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		event.Headers = event.Headers.With(name, r.Headers[name])
	}
	composer := outbound.Composer{Source: cmp.Or(r.SourceSystem, "admin-api"), Keys: s.config.Keys}
	copies, err := composer.Plan(nil, &event)
	if err != nil {
		return record, "", refuse(CodeBadRequest, "Nothing was published: %v.", err)
	}
	return composer.Record(&event, copies[0], outbound.Trace(ctx)), copies[0].ID, nil
}

func payloadOf(r api.PublishRequest) (payload []byte, contentType string, err error) {
	given := 0
	if r.Payload != nil {
		given, payload, contentType = given+1, r.Payload, "application/json"
	}
	if r.PayloadText != nil {
		given, payload, contentType = given+1, []byte(*r.PayloadText), "text/plain; charset=utf-8"
	}
	if r.PayloadBase64 != nil {
		given, payload, contentType = given+1, r.PayloadBase64, contract.DefaultContentType
	}
	if given != 1 {
		return nil, "", refuse(CodeBadRequest, "Give exactly one of payload, payloadText and payloadBase64.")
	}
	return payload, cmp.Or(r.ContentType, contentType), nil
}
