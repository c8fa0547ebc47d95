package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testkit/certs"
)

func TestOnlyItsOwnAuthorityVouchesForLoopback(t *testing.T) {
	bundle, err := certs.New()
	require.NoError(t, err)
	other, err := certs.New()
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(bundle.CertPEM, bundle.KeyPEM)
	require.NoError(t, err)
	require.Equal(t, pair.Certificate, bundle.ServerTLS().Certificates[0].Certificate)

	verify := func(trusted *certs.Bundle, host string) error {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: trusted.ClientTLS().RootCAs, DNSName: host})
		return err
	}
	require.NoError(t, verify(bundle, "localhost"))
	require.NoError(t, verify(bundle, "127.0.0.1"))
	require.Error(t, verify(bundle, "example.com"))
	require.Error(t, verify(other, "localhost"))
}
