package contract

import (
	"slices"
	"strings"
)

// Camel's tiered mode sends a large payload as a reference to an object store (HDR-13, PAY-7).
const (
	headerPayloadStorage = "x-bip-payload-storage"
	referenceStorage     = "s3_object"
	referenceContentType = "application/vnd.bip.payload-reference+json"
)

var referenceHeaders = []string{headerPayloadStorage, "x-bip-payload-ref", "x-bip-payload-size", "x-bip-payload-sha256"}

// ReasonReference is the replay_disabled_reason of a record that holds a reference.
// Stored and resent, the reference could pass for the payload.
const ReasonReference = "payload is in an object store"

// IsReference reports whether the record's value only points to its payload.
func (h Headers) IsReference() bool {
	return slices.ContainsFunc(h, func(header Header) bool {
		return statesReferenceType(header) ||
			sameName(header.Key, headerPayloadStorage) && strings.EqualFold(strings.TrimSpace(string(header.Value)), referenceStorage)
	})
}

// WithoutReference returns the headers for a record that now holds its payload.
func (h Headers) WithoutReference() Headers {
	return slices.DeleteFunc(h.Without(referenceHeaders...), statesReferenceType)
}

func statesReferenceType(h Header) bool {
	if len(h.Value) < len(referenceContentType) || !sameName(h.Key, headerPlainContentType) && !sameName(h.Key, HeaderContentType) {
		return false
	}
	mediaType, _, _ := strings.Cut(string(h.Value), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), referenceContentType)
}
