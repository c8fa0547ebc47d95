package kafkaconn

import (
	"crypto/tls"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// tlsConfig returns nil for a protocol without TLS. Certificate and host name are always checked.
func (s Settings) tlsConfig(problems *setting.Problems, proto protocol) *tls.Config {
	variable, path := varCA, s.CALocation
	if path == "" {
		variable, path = varTruststore, s.TruststoreLocation
	}
	if proto == plaintext || proto == saslPlaintext {
		if path != "" {
			problems.Addf(variable, "is set, but %s is %s, which has no TLS: use SSL or SASL_SSL", varProtocol, proto)
		}
		return nil
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12}
	_, notPEM := setting.Choose(s.TruststoreType, "PEM")
	switch {
	case s.TruststoreLocation != "" && notPEM != nil:
		problems.Add(varTruststoreType, "must be PEM: JKS and PKCS12 stores cannot be read; export the certificates with `keytool -list -rfc`")
	case s.TruststoreLocation != "" && s.TruststoreLocation != path:
		problems.Addf(varTruststore, "and %s name different files: set one", varCA)
	case path != "":
		var err error
		config.RootCAs, err = setting.Certificates(path)
		if err != nil {
			problems.Add(variable, err.Error())
		}
	}
	return config
}
