package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"
)

// ClientFiles are the paths of a client's login, under the names that a Strimzi user's Secret has.
type ClientFiles struct {
	Certificate, Key, Keystore, KeystorePassword string
}

// NewClientFiles returns paths in a new folder, which has no file yet.
func NewClientFiles(t testing.TB) ClientFiles {
	user := filepath.Join(t.TempDir(), "user")
	return ClientFiles{user + ".crt", user + ".key", user + ".p12", user + ".password"}
}

// IssueClient writes a certificate with the subject CN=name to the files, one after the other.
func (b *Bundle) IssueClient(t testing.TB, files ClientFiles, name string, validFor time.Duration) {
	t.Helper()
	client, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(validFor),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, &b.ca)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	require.NoError(t, err)
	password := "hush-" + client.Leaf.SerialNumber.String()
	keystore, err := pkcs12.Modern.Encode(client.PrivateKey, client.Leaf, nil, password)
	require.NoError(t, err)
	for path, data := range map[string][]byte{
		files.Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: client.Leaf.Raw}),
		files.Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		files.Keystore:    keystore, files.KeystorePassword: []byte(password),
	} {
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}

// MutualTLS is [Bundle.ServerTLS] for a server that requires a client certificate from this authority.
func (b *Bundle) MutualTLS() *tls.Config {
	config := b.ServerTLS()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.ClientCAs = b.ClientTLS().RootCAs
	return config
}
