package contract

import (
	"regexp"
	"strconv"
	"strings"
)

const conflictMarker = "~conflict-"

var conflictForm = regexp.MustCompile(`(?s)^(.*)` + conflictMarker + `[0-9a-f]{16}$`)

// ConflictID is the id of a record that came under a known id with another
// payload. It is the same on every read of that record.
func ConflictID(integration, reusedID string, r *Record) string {
	suffix := conflictMarker + strings.ReplaceAll(DerivedID(integration, r), "-", "")[16:]
	return StorableText(reusedID, MaxEnvelopeValueBytes-len(suffix)) + suffix
}

// ReusedID returns the producer's id within a [ConflictID], and reports whether
// the id has that form.
func ReusedID(id string) (string, bool) {
	if !strings.Contains(id, conflictMarker) {
		return id, false
	}
	if match := conflictForm.FindStringSubmatch(id); match != nil {
		return match[1], true
	}
	return id, false
}

// RequestKey returns the idempotency key that a step sends to its target. attempt is the one at which
// an operator made the step a new request; the suffix keeps the target from dropping it as a repeat.
// Attempt 0 leaves the key as it is.
func RequestKey(key string, attempt int32) string {
	if attempt == 0 {
		return key
	}
	return key + "~attempt-" + strconv.Itoa(int(attempt))
}
