package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
)

// Entry is one delivery of a message.
type Entry struct {
	// ID is the id that the message is journalled under. It starts as the
	// envelope's, and [Writer.Admit] changes it where that one is taken or cannot
	// be stored.
	ID        string
	Envelope  contract.Envelope
	Record    contract.Record
	EventType string
	// Known is what the store knew at admission. It is nil for a new id.
	Known *Known
	// Refusal is set when the message must be dead-lettered without being run.
	Refusal error
}

// Known is the history of an id.
type Known struct {
	// FirstReceipt is zero if no attempt is journalled (PAY-4).
	FirstReceipt time.Time
	// CompletedAttempt is the log row's attempt if that completed, or else 0.
	CompletedAttempt int32
	// PayloadDeleted forbids storing the payload again.
	PayloadDeleted bool
	// Steps holds the delivered steps by step id.
	Steps map[string]DeliveredStep
	// StepsByKey means that Steps may lack some, and [Writer.LookUpStep] has the
	// last word (STP-15).
	StepsByKey bool
	// Resend is set when an audit row confirms that this record is a resend.
	Resend *AuditedResend
	// Waiting is where an earlier attempt waits for an operator or for its time.
	Waiting *Slot

	lastAttempt int32 // the log row's
	claimed     bool  // a polled id has its row in waybill_message
}

// DeliveredStep is a ledger row in state DELIVERED.
type DeliveredStep struct {
	At        time.Time
	TargetRef string
	// Result is nil unless the step recorded one.
	Result []byte
}

// AuditedResend is the audit row behind a resent record.
type AuditedResend struct {
	RequestedAt time.Time
	// Redo means that the record's redo list is to be obeyed (STP-8).
	Redo bool
	// Superseded means that an operator replaced this resend with a later one.
	Superseded bool
}

// SupersededResend is the error of an audit row that a later resend replaced.
const SupersededResend = "Superseded by a later resend."

// Slot is a place in the queue of a held key.
type Slot struct {
	PartitionID int32
	Lane        uuid.UUID
	Seq         int64
}

// KeyLane names the queue of a record key.
func KeyLane(key []byte) uuid.UUID {
	sum := sha256.Sum256(key)
	return uuid.UUID(sum[:16])
}

// keyHash is the value of waybill_message.key_hash.
func keyHash(key []byte) int64 {
	lane := KeyLane(key)
	return int64(binary.BigEndian.Uint64(lane[:]))
}
