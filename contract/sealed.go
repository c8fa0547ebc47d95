package contract

import "bytes"

// SealedPrefix starts every encrypted payload. No UTF-8 text starts that way.
// The mark is in the value, not in a header, because other adapters' resends
// keep only the value.
const SealedPrefix = "\xffwaybill-sealed:"

// ReasonNotSealed is the replay_disabled_reason of a plaintext payload that came
// to an integration which takes only encrypted ones.
const ReasonNotSealed = "payload is not encrypted, and the integration stores no plaintext"

// IsSealed reports whether a payload is encrypted, in any version of the format.
func IsSealed(payload []byte) bool { return bytes.HasPrefix(payload, []byte(SealedPrefix)) }

// RefusesPlaintext reports whether the payload is plaintext that may be neither
// stored nor copied to the DLQ.
func (p PayloadPolicy) RefusesPlaintext(payload []byte) bool {
	return p.SealedOnly && !IsSealed(payload)
}

// WithholdsPayload is [PayloadPolicy.Withholds] for a payload that is at hand.
func (p PayloadPolicy) WithholdsPayload(payload []byte) string {
	reason := p.Withholds(len(payload))
	if reason == "" && p.RefusesPlaintext(payload) {
		return ReasonNotSealed
	}
	return reason
}

// ErrorBodyID is what a message's error bodies are encrypted for, in place of its id. No message
// has such an id, so a body cannot be passed off as a payload.
func ErrorBodyID(journalID string) string { return "\x00error-body:" + journalID }
