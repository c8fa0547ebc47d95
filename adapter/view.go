package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
)

// view is a record as the rules see it that come before the journal: the filter, the rule
// for ids, the Router's TypeOf, and the tenants.
type view struct {
	// record has its payload opened. If there are such rules, a key or value in a
	// self-describing format is JSON, and the name of its type is its event type header.
	// It is nil if the payload cannot be had in that form.
	record *contract.Record
	// eventType is what the record says of itself.
	eventType string
	// eventID is the message id of a CloudEvent.
	eventID string
	// bad is why the payload cannot be read, and unavailable why it cannot be read yet.
	bad, unavailable error
}

var errFormatPanicked = errors.New("the format panicked")

func (a *Adapter) viewOf(ctx context.Context, record *contract.Record, polled bool) view {
	v := view{record: record, eventType: record.Headers.EventType()}
	isEvent := record.Headers.IsCloudEvent()
	hasRules := a.hasTypeOf() || a.tenantOf != nil || polled && a.idOf != nil
	if hasRules || isEvent || a.described != nil {
		v.record = a.openedForRouting(record)
	}
	if v.record == nil {
		return v
	}
	if isEvent {
		v.readCloudEvent()
	}
	if a.described == nil {
		return v
	}
	return a.describe(ctx, v, hasRules || polled && a.filterReadsPayload, polled && a.lateFilter != nil)
}

func (v *view) readCloudEvent() {
	event, err := contract.ReadCloudEvent(v.record.Headers, v.record.Value)
	if err != nil {
		v.bad = fmt.Errorf("the payload cannot be read: %w", err)
	}
	if event == nil {
		return
	}
	v.eventID = event.MessageID()
	v.eventType = cmp.Or(v.eventType, strings.TrimSpace(event.Type))
}

// describe adds what the integration's format can tell.
func (a *Adapter) describe(ctx context.Context, v view, wantsValue, isFiltered bool) view {
	position := v.record.Position
	err := errFormatPanicked
	a.guard("the format", func() { err = v.describe(ctx, a.described, wantsValue, wantsValue || isFiltered) })
	switch {
	case err == nil:
	case isUnavailable(ctx, err):
		if !errors.Is(ctx.Err(), context.Canceled) { // or it was not given the time
			a.lookups.failed(position, err)
		}
		return view{unavailable: err}
	default:
		v.record, v.bad = nil, fmt.Errorf("the payload cannot be read: %w", err)
	}
	a.lookups.ended(position)
	return v
}

func (v *view) describe(ctx context.Context, f format.SelfDescribing, wantsValue, wantsRecord bool) (err error) {
	r := v.record
	value := format.Data{Topic: r.Topic, Bytes: r.Value, Headers: r.Headers}
	recognized := r.Value != nil && f.Recognizes(value)
	isUnnamed := recognized && v.eventType == ""
	if isUnnamed {
		name, err := f.TypeName(ctx, value)
		if err != nil {
			return err
		}
		v.eventType = name
	}
	if !wantsRecord {
		return nil
	}
	v.record = new(*r)
	if isUnnamed && v.eventType != "" {
		v.record.Headers = slices.Clip(r.Headers).With(contract.HeaderEventType, v.eventType)
	}
	v.record.Key, err = keyText(ctx, f, r)
	if err == nil && recognized && wantsValue {
		v.record.Value, err = f.JSON(ctx, value)
	}
	return err
}

// keyText returns a key in the format as JSON, or as its text if it is a string. One that
// cannot be decoded stays as it is: the bytes of a number can look like a schema's id.
func keyText(ctx context.Context, f format.SelfDescribing, r *contract.Record) ([]byte, error) {
	key := format.Data{Topic: r.Topic, IsKey: true, Bytes: r.Key, Headers: r.Headers}
	if r.Key == nil || !f.Recognizes(key) {
		return r.Key, nil
	}
	document, err := f.JSON(ctx, key)
	var text string
	switch {
	case isUnavailable(ctx, err):
		return nil, err
	case err != nil:
		return r.Key, nil
	case json.Unmarshal(document, &text) == nil:
		return []byte(text), nil
	}
	return document, nil
}
