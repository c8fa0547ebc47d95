package outbound

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-go/waybill/format"
)

// Encode returns the event with its Value and KeyValue as bytes for that topic. It returns e itself if that has neither.
func (c *Composer) Encode(ctx context.Context, e *Event, topic string) (*Event, error) {
	if e.Value == nil && e.KeyValue == nil {
		return e, nil
	}
	encoder := c.encoderFor(e)
	encoded := *e
	if e.Value != nil {
		value, err := encoder.Encode(ctx, format.Data{Topic: topic}, e.Value)
		if err != nil {
			return nil, fmt.Errorf("the value cannot be encoded for the topic %s: %w", topic, err)
		}
		encoded.Payload = value.Bytes
		encoded.ContentType = cmp.Or(e.ContentType, value.ContentType, "application/octet-stream")
		encoded.Headers = slices.Concat(encoded.Headers, value.Headers)
	}
	if e.KeyValue != nil {
		key, err := encoder.Encode(ctx, format.Data{Topic: topic, IsKey: true}, e.KeyValue)
		if err != nil {
			return nil, fmt.Errorf("the key cannot be encoded for the topic %s: %w", topic, err)
		}
		encoded.Key = string(key.Bytes)
		encoded.Headers = slices.Concat(encoded.Headers, key.Headers)
	}
	return &encoded, nil
}

func (c *Composer) encoderFor(e *Event) format.Encoder {
	if e.Encoder != nil {
		return e.Encoder
	}
	if encoder, ok := c.Format.(format.Encoder); ok {
		return encoder
	}
	return format.JSON
}
