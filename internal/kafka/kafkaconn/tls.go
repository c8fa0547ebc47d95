package kafkaconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialTimeout is franz-go's default. It applies to the TCP connection and again to the TLS handshake.
const dialTimeout = 10 * time.Second

// tlsFiles makes the TLS configuration of each connection.
type tlsFiles struct {
	base        *tls.Config // the program's own, or nil
	roots       *reloaded[x509.CertPool]
	certificate *reloaded[tls.Certificate]
	// certificateVariable is for errors.
	certificateVariable string
}

// openTLS returns nil for a protocol without TLS.
func (c checker) openTLS() *tlsFiles {
	variable, path := varCA, c.CALocation
	if path == "" {
		variable, path = varTruststore, c.TruststoreLocation
	}
	certificate := c.certificateSetting()
	if c.proto == plaintext || c.proto == saslPlaintext {
		c.refuse(setOnly(given{variable, path != ""}, given{fieldTLS, c.TLS != nil}, certificate, given{varKey, c.KeyLocation != ""}),
			"%s is %s, which has no TLS: use SSL or SASL_SSL", varProtocol, c.proto)
		return nil
	}

	switch _, notPEM := setting.Choose(c.TruststoreType, "PEM"); {
	case c.TruststoreLocation != "" && notPEM != nil:
		c.problems.Add(varTruststoreType, "must be PEM: JKS and PKCS12 stores cannot be read; export the certificates with `keytool -list -rfc`")
		path = ""
	case c.TruststoreLocation != "" && c.TruststoreLocation != path:
		c.problems.Addf(varTruststore, "and %s name different files: set one", varCA)
		path = ""
	}
	switch own := c.TLS; {
	case own == nil:
	case own.InsecureSkipVerify && own.VerifyConnection == nil && own.VerifyPeerCertificate == nil:
		c.problems.Add(fieldTLS, "has InsecureSkipVerify, and no VerifyConnection to check the broker's certificate instead")
	case path != "" && (own.RootCAs != nil || own.InsecureSkipVerify):
		c.problems.Addf(fieldTLS, "and %s both say whom to trust: set one", variable)
	case certificate.set && (len(own.Certificates) > 0 || own.GetClientCertificate != nil):
		c.problems.Addf(fieldTLS, "and %s both give a client certificate: set one", certificate.name)
	}
	return &tlsFiles{c.TLS, c.loadAuthorities(variable, path), c.loadCertificate(), certificate.name}
}

// config reads the files as they are now.
func (f *tlsFiles) config() (*tls.Config, error) {
	config := cmp.Or(f.base.Clone(), new(tls.Config))
	config.MinVersion = max(config.MinVersion, tls.VersionTLS12)
	config.RootCAs = cmp.Or(f.roots.current(), config.RootCAs)
	certificate := f.certificate.current()
	if certificate == nil {
		return config, nil
	}
	// A broker's refusal would not give this reason. It is no part of validation, so that a replica
	// which starts with an expired certificate waits for the new one.
	if expiry := certificate.Leaf.NotAfter; time.Now().After(expiry) {
		return nil, credentialErrorf(f.certificateVariable, "names a certificate that expired at %s", expiry.Format(time.RFC3339))
	}
	// Given as Certificates, one from an authority that the broker does not list would be left out,
	// and the broker would report that it got none.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
	return config, nil
}

// over adds TLS to dial. Certificate and host name are always checked.
func (f *tlsFiles) over(dial dialFunc, timeout time.Duration) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		config, err := f.config()
		if err != nil {
			return nil, err
		}
		config.ServerName = cmp.Or(config.ServerName, host)
		raw, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		conn := tls.Client(raw, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			_ = raw.Close()
			return nil, err
		}
		return conn, nil
	}
}

// UsesTLS reports whether the settings' protocol has TLS.
func UsesTLS(s Settings) bool {
	proto, _ := setting.Choose(protocol(s.SecurityProtocol), protocols...)
	return proto == ssl || proto == saslSSL
}
