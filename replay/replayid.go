package replay

import (
	"crypto/sha256"

	"github.com/google/uuid"
)

// newReplayID returns a version 7 UUID, so that a job's audit rows lie together in
// their index. Its last four bytes are a checksum of the rest: the contract's
// audit table has no other place to say that a row is ours to finish.
func newReplayID() uuid.UUID { return withChecksum(uuid.Must(uuid.NewV7())) }

// IsOurs reports whether Waybill, and not another adapter, made the replay id.
func IsOurs(id uuid.UUID) bool { return id == withChecksum(id) }

func withChecksum(id uuid.UUID) uuid.UUID {
	sum := sha256.Sum256(append([]byte("waybill"), id[:12]...))
	copy(id[12:], sum[:])
	return id
}
