// Package certs makes a throw-away certificate authority and the certificates
// that it signs, for a server on loopback and for its clients.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Bundle is an authority and its one server certificate, which is valid for
// localhost, 127.0.0.1 and ::1 for a year.
type Bundle struct {
	CAPEM   []byte // the authority's certificate, for clients to trust
	CertPEM []byte // the server's certificate
	KeyPEM  []byte // the server's key, in PKCS #8

	ca, server tls.Certificate
}

// New returns a bundle unrelated to any other, so a second one serves as a
// wrong authority.
func New() (*Bundle, error) {
	ca, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Waybill throw-away CA " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	server, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	if err != nil {
		return nil, err
	}
	return &Bundle{
		CAPEM:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}),
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Leaf.Raw}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		ca:      *ca,
		server:  *server,
	}, nil
}

// ServerTLS returns a configuration that presents the server certificate.
func (b *Bundle) ServerTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{b.server}}
}

// ClientTLS returns a configuration that trusts only this authority.
func (b *Bundle) ClientTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(b.CAPEM)
	return &tls.Config{RootCAs: roots}
}

// issue gives template a new key and has it signed by issuer, or by itself if
// issuer is nil.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().AddDate(1, 0, 0)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
