package replay

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/waybill-go/waybill/contract"
)

// checkEncryptable refuses an operator's plaintext if the integration encrypts its
// payloads and this process does not have the keys.
func (s *Service) checkEncryptable(payload []byte) error {
	if s.config.Encrypted && s.config.Keys == nil && !contract.IsSealed(payload) {
		return s.needsKey()
	}
	return nil
}

func (s *Service) needsKey() error {
	return refuse(CodeNeedsKey, "The payloads of %q are encrypted, and this server does not have its keys. "+
		"Send the request to the integration's own /admin, which encrypts the payload.", s.config.Integration)
}

// withCorrectionEncrypted returns the request with its corrected payload encrypted, if the
// integration has keys, and with the digest by which a repeat is recognised.
func (s *Service) withCorrectionEncrypted(r Request, messageID string) (Request, error) {
	if r.Payload == nil {
		return r, nil
	}
	r.digest = s.digest(r.Payload)
	if keys := s.config.Keys; keys != nil && !contract.IsSealed(r.Payload) {
		r.Payload = keys.Seal(messageID, r.Payload)
	}
	return r, s.checkEncryptable(r.Payload)
}

// encryptedIfRefused encrypts a payload that was stored before the integration began
// to refuse plaintext. Resent as it is, it would fail and lose its stored copy.
// A record that was refused on arrival was never stored, and so does not get in this way.
func (s *Service) encryptedIfRefused(messageID string, stored []byte) ([]byte, error) {
	switch {
	case !s.config.Payloads.RefusesPlaintext(stored):
		return stored, nil
	case s.config.Keys == nil:
		return nil, s.needsKey()
	}
	return s.config.Keys.Seal(messageID, stored), nil
}

// digest identifies an operator's payload in the audit. It is keyed where this
// process encrypts the payload.
func (s *Service) digest(payload []byte) string {
	if keys := s.config.Keys; keys != nil && !contract.IsSealed(payload) {
		return hex.EncodeToString(keys.Digest(payload))
	}
	sum := sha256.Sum256(payload)
	return hex.EncodeToString(sum[:])
}

// decrypted returns a journalled or an operator's payload decrypted or, if that cannot be done, as it is.
func (s *Service) decrypted(messageID string, payload []byte) []byte {
	if plain, err := s.config.Keys.OpenResent(messageID, payload); err == nil {
		return plain
	}
	return payload
}
