package replay

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/waybill-go/waybill/contract"
)

// canSeal refuses an operator's plaintext that this process would have to pass
// on as it is, to an integration that has keys.
func (s *Service) canSeal(payload []byte) error {
	if s.config.Encrypted && s.config.Keys == nil && !contract.IsSealed(payload) {
		return refuse(CodeNeedsKey, "The payloads of %q are encrypted, and this server does not have its keys. "+
			"Send the request to the integration's own /admin, which encrypts the payload.", s.config.Integration)
	}
	return nil
}

// withCorrectionSealed returns the request with its corrected payload as that
// is to be stored and published, and the digest by which a repeat is known.
func (s *Service) withCorrectionSealed(r Request, messageID string) (Request, error) {
	switch keys := s.config.Keys; {
	case r.Payload == nil:
		return r, nil
	case keys != nil && !contract.IsSealed(r.Payload):
		r.digest, r.Payload = hex.EncodeToString(keys.Digest(r.Payload)), keys.Seal(messageID, r.Payload)
	default:
		sum := sha256.Sum256(r.Payload)
		r.digest = hex.EncodeToString(sum[:])
	}
	return r, s.canSeal(r.Payload)
}
