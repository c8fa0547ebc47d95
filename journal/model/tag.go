package model

import (
	"crypto/sha256"

	"github.com/google/uuid"
)

// TagDigest returns what a tag's value is stored and found by.
func TagDigest(value string) uuid.UUID {
	sum := sha256.Sum256([]byte(value))
	return uuid.UUID(sum[:16])
}
