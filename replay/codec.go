package replay

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
)

// How long an operation waits for schemas. A page is shown without them, and a change is refused.
const (
	pageSchemaWait   = time.Second
	changeSchemaWait = 15 * time.Second
)

// codec turns keys and payloads in a registry format into JSON, and back. Its format may be nil.
type codec struct{ format format.Format }

// covers reports whether the data is for the codec, and not text, JSON, plain bytes or ciphertext.
func (c codec) covers(data format.Data) bool {
	if data.Bytes == nil || contract.IsSealed(data.Bytes) {
		return false
	}
	described, ok := c.format.(format.SelfDescribing)
	if ok {
		return described.Recognizes(data)
	}
	return c.format == nil && format.IsFramed(data)
}

// decode takes data that the codec covers.
func (c codec) decode(ctx context.Context, data format.Data) (json.RawMessage, error) {
	if c.format == nil {
		return nil, format.ErrNoRegistry
	}
	document, err := format.ToJSON(ctx, c.format, data)
	if err == nil && !json.Valid(document) { // it would spoil the whole answer
		return nil, errors.New("its format gave JSON that is malformed or too deeply nested")
	}
	return document, err
}

// reencode encodes a JSON document with the schema of like, which the codec covers.
func (c codec) reencode(ctx context.Context, like format.Data, document []byte) ([]byte, error) {
	if c.format == nil {
		return nil, format.ErrNoRegistry
	}
	reencoder, ok := c.format.(format.Reencoder)
	if !ok {
		return nil, errors.New("its format cannot encode JSON")
	}
	return reencoder.Reencode(ctx, like, document)
}

// encode encodes a JSON document with the latest schema of to.Subject.
func (c codec) encode(ctx context.Context, to format.Data, document []byte) (format.Data, error) {
	encoder, ok := c.format.(format.Encoder)
	if !ok {
		return format.Data{}, errNoEncoder
	}
	if !json.Valid(document) {
		return format.Data{}, errors.New("it is not JSON")
	}
	return encoder.Encode(ctx, to, json.RawMessage(document))
}

var errNoEncoder = errors.New("this server has no schema registry: set WAYBILL_SCHEMA_REGISTRY_URL")

// withCause makes a sentence of what went wrong and a format's error.
func withCause(what string, cause error) string {
	return contract.ErrorText(what + ": " + cause.Error() + ".")
}

// formatRefusal refuses a change because of a format's error.
func formatRefusal(what string, cause error) error {
	code := CodeBadRequest
	switch {
	case errors.Is(cause, format.ErrNoRegistry) || errors.Is(cause, errNoEncoder):
		code = CodeNeedsRegistry
	case format.IsUnavailable(cause) && !errors.Is(cause, format.ErrNoSubject): // an operator has typed the subject
		code = CodeRegistryUnavailable
	}
	return &Error{Code: code, Message: withCause(what, cause), cause: cause}
}
