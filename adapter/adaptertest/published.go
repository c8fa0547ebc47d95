package adaptertest

import (
	"context"
	"sync"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
)

// Published is a message that the handler published.
type Published struct {
	// Message has the payload as it was given, and can be delivered to the
	// consumer's Harness. Its Headers include the envelope.
	Message
	To, Topic     string
	CorrelationID string
	// Sealed is the payload as Kafka would have it, or nil if it was not encrypted.
	Sealed []byte
}

// outbox stands in for the broker.
type outbox struct {
	keys *payloadcrypt.Ring
	mu   sync.Mutex
}

type resultKey struct{}

// publishingTo returns the context of a message whose steps' records go into result.
func publishingTo(ctx context.Context, result *Result) context.Context {
	return context.WithValue(ctx, resultKey{}, result)
}

func (o *outbox) publish(ctx context.Context, r contract.Record) error {
	p := Published{
		Message: Message{
			ID: r.Headers.Text(contract.HeaderMessageID), Type: r.Headers.EventType(), Key: string(r.Key), Payload: r.Value, Headers: r.Headers,
		},
		To: r.Headers.Text(contract.HeaderTargetSystem), Topic: r.Topic, CorrelationID: r.Headers.Text(contract.HeaderCorrelationID),
	}
	if contract.IsSealed(r.Value) {
		p.Sealed = r.Value
		p.Payload, _ = o.keys.Open(p.ID, r.Value) // nil for one that the handler sealed with a key of its own
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	result := ctx.Value(resultKey{}).(*Result)
	result.Published = append(result.Published, p)
	return nil
}
