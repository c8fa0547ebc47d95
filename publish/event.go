package publish

import (
	"errors"
	"fmt"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/kafka/broker"
)

// Event is a message to publish. Each text of the envelope is UTF-8 of at most
// 1,024 bytes without NUL, and Type has at most 512.
type Event struct {
	// To is the consuming integration. Its topic is the one in the catalog, or
	// else bip.<To>.in, unless Topic names another. With neither set, each consumer
	// that the catalog lists for Type gets a copy.
	To, Topic string
	Type      string
	// Key keeps messages in order. Without one they are spread over the partitions.
	Key string
	// Payload must not be changed while it is being published.
	Payload []byte
	// Value and KeyValue are encoded for each topic, and take the place of Payload and Key. Encoder
	// defaults to the integration's format or the schema registry, and else to JSON.
	Value, KeyValue any
	Encoder         format.Encoder
	// ID defaults to a new UUID. Give your own, so that an event that is published
	// twice repeats no step. A copy's id is derived from ID and its consumer.
	ID string
	// CorrelationID defaults to Key, and then to ID.
	CorrelationID string
	// ContentType defaults to the encoder's, or to application/json for a Payload.
	ContentType string
	// SchemaVersion is the producer's number for the payload's shape. Default: 1.
	SchemaVersion int32
	// Headers are added to the envelope's. No name may start with x-bip- or x-waybill-.
	Headers contract.Headers
	// Plaintext leaves the payload unencrypted although keys are set, for a
	// consumer that has none.
	Plaintext bool
}

// Receipt is what became of one message: an event, or one consumer's copy of it.
type Receipt struct {
	// Event is the event's place among those given, from 0.
	Event int
	// ID is the message id that the consumer sees.
	ID        string
	To, Topic string
	// Err is nil if the broker has acknowledged the message. Otherwise it may have
	// been written all the same, unless Err is [ErrNotSent] or [ErrTooLarge].
	Err error
}

var (
	// ErrNotSent is for a message that was held back because another had failed.
	ErrNotSent = broker.ErrNotSent
	// ErrTooLarge is for a message that its topic does not take, even compressed.
	ErrTooLarge = broker.ErrTooLarge
)

// failure sums up the receipts that have an error, or returns nil.
func failure(receipts []Receipt) error {
	var cause *Receipt
	failed := 0
	for i := range receipts {
		if r := &receipts[i]; r.Err != nil {
			failed++
			if cause == nil || errors.Is(cause.Err, ErrNotSent) {
				cause = r
			}
		}
	}
	switch {
	case failed == 0:
		return nil
	case len(receipts) == 1:
		return cause.Err
	}
	return fmt.Errorf("%d of %d messages were not acknowledged: %w", failed, len(receipts), cause.Err)
}
