package publishcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/publish"
)

// encode replaces the JSON of an event's payload and key by their bytes in the subjects' schemas.
// Its error is worded to follow a subject, such as "line 3".
func (o *Options) encode(ctx context.Context, e *publish.Event) error {
	if o.Subject != "" {
		payload, err := o.Encoder.Encode(ctx, format.Data{Subject: o.Subject}, json.RawMessage(e.Payload))
		if err != nil {
			return fmt.Errorf("cannot be encoded: %w", err)
		}
		e.Payload = payload.Bytes
		e.ContentType = cmp.Or(e.ContentType, payload.ContentType)
	}
	if o.KeySubject == "" {
		return nil
	}
	document := json.RawMessage(e.Key)
	if !json.Valid(document) {
		document, _ = json.Marshal(e.Key) // a string always encodes
	}
	key, err := o.Encoder.Encode(ctx, format.Data{Subject: o.KeySubject, IsKey: true}, document)
	if err != nil {
		return fmt.Errorf("has a key that cannot be encoded: %w", err)
	}
	e.Key = string(key.Bytes)
	return nil
}
