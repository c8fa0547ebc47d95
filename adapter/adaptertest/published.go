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
	keys     *payloadcrypt.Ring
	mu       sync.Mutex
	messages []Published
}

func (o *outbox) publish(_ context.Context, r contract.Record) error {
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
	o.messages = append(o.messages, p)
	return nil
}

// take returns what was published since the last call.
func (o *outbox) take() (messages []Published) {
	o.mu.Lock()
	defer o.mu.Unlock()
	messages, o.messages = o.messages, nil
	return messages
}
