// Package testformat is a self-describing format whose registry a test can take down.
// Its data is "@", the name of its type, a space, and JSON.
package testformat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/format"
)

// Format looks each name up once. The name "unknown" is not in its registry.
type Format struct {
	// Down fails look-ups. Refusals counts those.
	Down     atomic.Bool
	Refusals atomic.Int64
	// Silent has look-ups wait until their context ends or it is false again.
	Silent atomic.Bool
	// Decodes counts the calls of Decode and JSON.
	Decodes atomic.Int64

	cached sync.Map
}

// Recognizes implements [format.SelfDescribing].
func (f *Format) Recognizes(data format.Data) bool { return bytes.HasPrefix(data.Bytes, []byte("@")) }

// TypeName implements [format.SelfDescribing].
func (f *Format) TypeName(ctx context.Context, data format.Data) (string, error) {
	written, _, _ := bytes.Cut(data.Bytes[1:], []byte(" "))
	name := string(written)
	return name, f.lookUp(ctx, name)
}

func (f *Format) lookUp(ctx context.Context, name string) error {
	_, cached := f.cached.Load(name)
	for !cached && f.Silent.Load() && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	switch {
	case cached:
	case ctx.Err() != nil:
		return ctx.Err()
	case f.Down.Load():
		f.Refusals.Add(1)
		return format.Unavailable(errors.New("the registry answered 503"))
	case name == "unknown":
		return errors.New("the registry has no such schema")
	}
	f.cached.Store(name, true)
	return nil
}

// JSON implements [format.SelfDescribing].
func (f *Format) JSON(ctx context.Context, data format.Data) ([]byte, error) {
	f.Decodes.Add(1)
	if _, err := f.TypeName(ctx, data); err != nil {
		return nil, err
	}
	_, document, _ := bytes.Cut(data.Bytes, []byte(" "))
	return document, nil
}

// Decode implements [format.Format].
func (f *Format) Decode(ctx context.Context, data format.Data, target any) error {
	document, err := f.JSON(ctx, data)
	if err != nil {
		return err
	}
	return format.UnmarshalJSON(document, target)
}

// Encode implements [format.Encoder]. The type's name is the topic's.
func (f *Format) Encode(ctx context.Context, to format.Data, value any) (format.Data, error) {
	if err := f.lookUp(ctx, to.Topic); err != nil {
		return to, err
	}
	document, err := json.Marshal(value)
	to.Bytes, to.ContentType = append([]byte("@"+to.Topic+" "), document...), "application/x-test"
	return to, err
}
