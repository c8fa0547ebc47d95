// Package payloadcrypt encrypts payloads with XChaCha20-Poly1305 under labelled keys.
//
// Version 1 of the format is
//
//	0xFF "waybill-sealed:1:" label ":" nonce ciphertext tag
//
// with a random 24-byte nonce, which is long enough that a key has no limit on
// its messages. The associated data is everything before the nonce, followed by
// the message id, so a payload opens only under the id that it was sealed for.
package payloadcrypt

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/waybill-go/waybill/contract"
)

const (
	version1  = contract.SealedPrefix + "1:"
	nonceSize = chacha20poly1305.NonceSizeX
)

// Seal encrypts a payload for a message id, under the ring's first key.
func (r *Ring) Seal(messageID string, payload []byte) []byte {
	k := r.keys[0]
	head := len(k.header)
	sealed := make([]byte, head+nonceSize, head+nonceSize+len(payload)+chacha20poly1305.Overhead)
	copy(sealed, k.header)
	rand.Read(sealed[head:])
	return k.aead.Seal(sealed, sealed[head:], payload, []byte(k.header+messageID))
}

// Open decrypts a sealed payload. A nil Ring has no keys. No error quotes the payload.
func (r *Ring) Open(messageID string, sealed []byte) ([]byte, error) {
	rest, known := bytes.CutPrefix(sealed, []byte(version1))
	if !known {
		return nil, errors.New("the payload is encrypted in a format that this release does not know: upgrade Waybill, then resend")
	}
	label, body, _ := bytes.Cut(rest, []byte(":"))
	if !labelForm.Match(label) || len(body) < nonceSize+chacha20poly1305.Overhead {
		return nil, errors.New("the payload is encrypted, but damaged or cut short")
	}
	k := r.find(string(label))
	if k == nil {
		return nil, fmt.Errorf("the payload is encrypted with the key %q, which %s does not have: add it, then resend", label, Variable)
	}
	payload, err := k.aead.Open([]byte{}, body[:nonceSize], body[nonceSize:], []byte(k.header+messageID))
	if err != nil {
		return nil, fmt.Errorf("the payload does not open with the key %q: the producer has another key "+
			"under that label, or the payload or its message id was changed", label)
	}
	if contract.IsSealed(payload) {
		return nil, errors.New("the payload was encrypted twice")
	}
	return payload, nil
}

// OpenResent is Open for the payload of an audited resend. A message with a conflict id (see
// [contract.ConflictID]) was encrypted under the producer's original id, unless an operator has
// corrected its payload, so both ids are tried.
func (r *Ring) OpenResent(messageID string, sealed []byte) ([]byte, error) {
	payload, err := r.Open(messageID, sealed)
	if reusedID, isConflict := contract.ReusedID(messageID); err != nil && isConflict {
		return r.Open(reusedID, sealed)
	}
	return payload, err
}

// Digest tells equal payloads from different ones. Unlike a plain hash, it lets
// nobody without the key test a guess.
func (r *Ring) Digest(payload []byte) []byte {
	mac := hmac.New(sha256.New, r.keys[0].digestKey)
	mac.Write(payload)
	return mac.Sum(nil)
}

// Secrets returns a secret for each key, that of the sealing key first. None
// reveals its key. A nil Ring has none.
func (r *Ring) Secrets() (secrets [][]byte) {
	if r == nil {
		return nil
	}
	for _, k := range r.keys {
		secrets = append(secrets, k.digestKey)
	}
	return secrets
}

func newKey(label string, secret []byte) (*key, error) {
	aead, err := chacha20poly1305.NewX(secret)
	if err != nil {
		return nil, err
	}
	digestKey, err := hkdf.Key(sha256.New, secret, nil, "waybill payload digest", sha256.Size)
	return &key{label: label, header: version1 + label + ":", aead: aead, digestKey: digestKey}, err
}

func (r *Ring) find(label string) *key {
	if r == nil {
		return nil
	}
	if at := slices.IndexFunc(r.keys, func(k *key) bool { return k.label == label }); at >= 0 {
		return r.keys[at]
	}
	return nil
}
