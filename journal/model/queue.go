package model

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// QueuePosition is a place in the queue of a held key.
type QueuePosition struct {
	PartitionID int32
	Lane        uuid.UUID
	Seq         int64
}

// KeyLane names the queue of a record key.
func KeyLane(key []byte) uuid.UUID {
	sum := sha256.Sum256(key)
	return uuid.UUID(sum[:16])
}

// KeyHash is the value of waybill_message.key_hash.
func KeyHash(key []byte) int64 {
	lane := KeyLane(key)
	return int64(binary.BigEndian.Uint64(lane[:]))
}

// WaitState is why a message waits.
type WaitState string

// The states of a waiting message.
const (
	// WaitQueued runs as soon as it is first in its queue.
	WaitQueued WaitState = "queued"
	// WaitRetrying runs when it is due.
	WaitRetrying WaitState = "retrying"
	// WaitSnoozed runs when it is due too. Its handler asked for the wait, and nothing has failed.
	WaitSnoozed WaitState = "snoozed"
	// WaitFailed is dead-lettered, and holds its key until a resend or a skip.
	WaitFailed WaitState = "failed"
	// WaitHandoff holds its key until the outside job or an operator settles it.
	WaitHandoff WaitState = "handoff"
)

// Wait parks a message in the queue of a lane.
type Wait struct {
	Lane uuid.UUID
	// Seq is its place, unless it has one: see [writer.Lease.SeqOf] and [writer.Lease.SeqAfter].
	Seq   int64
	State WaitState
	// Due is the time to the next try, or to a handoff's deadline (0 for none).
	Due           time.Duration
	Reason        string
	ExternalJobID string
	// Tries is the number of tries spent.
	Tries int
	// DeadLetter means that at its turn it is not run, but dead-lettered with Reason.
	DeadLetter bool
}

// InterruptLasts is how long replicas act on an operator's request to interrupt a message.
const InterruptLasts = 5 * time.Second
