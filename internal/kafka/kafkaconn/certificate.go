package kafkaconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"strings"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// certificateSetting is the variable that names the client certificate.
func (s Settings) certificateSetting() given {
	if s.KeystoreLocation != "" {
		return given{varKeystore, true}
	}
	return given{varCertificate, s.CertificateLocation != ""}
}

// loadCertificate gives a nil certificate if the settings name none.
func (c checker) loadCertificate() *reloaded[tls.Certificate] {
	forKey := setting.SecretVariable{Name: varKeyPassword, Value: c.KeyPassword, File: c.KeyPasswordFile, Verbatim: true}
	forStore := setting.SecretVariable{Name: varKeystorePassword, Value: c.KeystorePassword, File: c.KeystorePasswordFile, Verbatim: true}
	if c.CertificateLocation == "" {
		c.refuse(setOnly(given{varKey, c.KeyLocation != ""}, givenSecret(forKey)), "%s is not", varCertificate)
	}
	if c.KeystoreLocation == "" {
		c.refuse(setOnly(givenSecret(forStore)), "%s is not", varKeystore)
	}
	keyPassword, storePassword := c.open(forKey), c.open(forStore)
	return load(c, func() (*tls.Certificate, error) {
		switch {
		case c.KeystoreLocation != "" && c.CertificateLocation != "":
			return nil, credentialErrorf(varKeystore, "and %s both give a client certificate: set one", varCertificate)
		case c.KeystoreLocation != "":
			return c.readKeystore(storePassword.Current().Reveal())
		case c.CertificateLocation != "":
			return c.readKeyPair(keyPassword.Current().Reveal())
		}
		return nil, nil
	})
}

// ClientCertificate returns the certificate that the settings' files hold now, or nil if there is no
// usable one.
func ClientCertificate(s Settings) *x509.Certificate {
	c := checker{Settings: s, problems: new(setting.Problems)}
	if certificate := c.loadCertificate().last; certificate != nil {
		return certificate.Leaf
	}
	return nil
}

func (s Settings) readKeystore(password string) (*tls.Certificate, error) {
	data, err := os.ReadFile(s.KeystoreLocation)
	if err != nil {
		return nil, credentialErrorf(varKeystore, "cannot be read: %w", errors.Unwrap(err)) // the path may be a misplaced key
	}
	key, leaf, chain, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, credentialErrorf(varKeystorePassword, "does not open %s", s.KeystoreLocation)
	}
	if err != nil {
		return nil, credentialErrorf(varKeystore, "must name a PKCS12 store with one key and its certificate (%s: %.80s). "+
			"Give PEM as %s, and convert JKS with `keytool -importkeystore`", s.KeystoreLocation, err.Error(), varCertificate)
	}
	certificate := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	for _, issuer := range chain {
		certificate.Certificate = append(certificate.Certificate, issuer.Raw)
	}
	return certificate, nil
}

func (s Settings) readKeyPair(password string) (*tls.Certificate, error) {
	chain, err := setting.ReadPEM(s.CertificateLocation)
	if err != nil {
		return nil, credentialErrorf(varCertificate, "names a file that %w", err)
	}
	key, err := s.readKey(password)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(chain, pem.EncodeToMemory(key))
	if err != nil {
		return nil, credentialErrorf(varCertificate, "and its key cannot be used: %w", err)
	}
	return &certificate, nil
}

// readKey returns the private key, decrypted.
func (s Settings) readKey(password string) (*pem.Block, error) {
	path := cmp.Or(s.KeyLocation, s.CertificateLocation)
	text, err := setting.ReadPEM(path)
	if err != nil {
		return nil, credentialErrorf(varKey, "names a file that %w", err)
	}
	block, rest := pem.Decode(text)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	switch {
	case strings.Contains(string(text), "Proc-Type: 4,ENCRYPTED"):
		return nil, credentialErrorf(varKey, "names a key in OpenSSL's old encrypted form: convert %s with `openssl pkcs8 -topk8`", path)
	case block == nil:
		return nil, credentialErrorf(varKey, "must name the certificate's private key: %s has none", path)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return block, nil
	}
	if password == "" {
		return nil, credentialErrorf(varKeyPassword, "is required, since the key in %s is encrypted", path)
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	if err != nil {
		return nil, credentialErrorf(varKeyPassword, "does not open %s: %w", path, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, credentialErrorf(varKey, "names a key that cannot be used: %w", err)
	}
	return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, nil
}
