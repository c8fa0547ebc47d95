package adapter

import (
	"errors"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
)

// refusePlaintext is the default of WAYBILL_ENCRYPTION_PLAINTEXT.
const refusePlaintext = "refuse"

func (c *Config) resolveEncryption(problems *setting.Problems) {
	const variable = "WAYBILL_ENCRYPTION_PLAINTEXT"
	keys, err := payloadcrypt.Load(c.EncryptionKeys, c.EncryptionKeysFile)
	problems.Merge(err)
	if keys == nil {
		c.EncryptionKeys = ""
	}
	if c.EncryptionPlaintext == "" && keys == nil {
		return
	}
	c.EncryptionPlaintext = setting.Choice(problems, variable, c.EncryptionPlaintext, refusePlaintext, "accept")
	if c.sealedOnly() && keys == nil && err == nil {
		problems.Addf(variable, "is %s, but %s has no key, so every message would fail", refusePlaintext, payloadcrypt.Variable)
	}
}

func (c *Config) sealedOnly() bool { return c.EncryptionPlaintext == refusePlaintext }

var errPlaintext = errors.New("the payload is not encrypted, so it was neither handled nor stored: give the producer " +
	"a key and publish it again, or set WAYBILL_ENCRYPTION_PLAINTEXT=accept while producers move over")

// open returns the payload as the application's code may see it, or nil and why
// it may not. vouched means that the id is one that we gave the record.
func (a *Adapter) open(messageID string, value []byte, vouched bool) ([]byte, error) {
	switch {
	case contract.IsSealed(value) && vouched:
		return a.composer.Keys.OpenResent(messageID, value)
	case contract.IsSealed(value):
		return a.composer.Keys.Open(messageID, value)
	case a.config.sealedOnly():
		return nil, errPlaintext
	}
	return value, nil
}

// openedForRouting returns the record that a Router's TypeOf and WithTenants are to see,
// or nil if its payload cannot be had. Its first try then fails with the reason.
func (a *Adapter) openedForRouting(record *contract.Record) *contract.Record {
	if !contract.IsSealed(record.Value) && !a.config.sealedOnly() {
		return record
	}
	envelope, err := contract.ReadEnvelope(a.config.Name, record)
	opened := *record
	if err == nil {
		opened.Value, err = a.open(envelope.MessageID, record.Value, envelope.Replay) // a try goes by the audit row
	}
	if err != nil {
		return nil
	}
	return &opened
}
