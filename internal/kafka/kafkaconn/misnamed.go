package kafkaconn

import (
	"github.com/waybill-go/waybill/internal/config/setting"
)

// otherPrefixes are what other Kafka clients, and people who guess, put before a setting's name.
var otherPrefixes = []string{
	"KAFKA_", "KAFKA_PROPERTIES_", "APP_KAFKA_", "WAYBILL_KAFKA_", "WAYBILL_", "BASIS_MESSAGE_STORE_",
	"SPRING_KAFKA_", "SPRING_KAFKA_PROPERTIES_", "CAMEL_COMPONENT_KAFKA_",
}

// protectionNames are the settings, less their prefix, that only a protected connection has.
var protectionNames = []string{
	"SASL_USERNAME", "SASL_PASSWORD", "SASL_JAAS_CONFIG", "SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL",
	"SSL_CA_LOCATION", "SSL_TRUSTSTORE_LOCATION", "SSL_TRUST_STORE_LOCATION", "SSL_KEYSTORE_LOCATION", "SSL_CERTIFICATE_LOCATION",
}

// CheckEnvironment catches TLS or SASL settings given under another client's names, which Waybill
// would ignore and so connect in plaintext. It passes if our own protocol variable is set, since the
// others may then be meant for another cluster.
func (s Settings) CheckEnvironment(given setting.Environment) error {
	if !blank(s.SecurityProtocol) {
		return nil
	}
	var problems setting.Problems
	if other := asksForProtection(given); other != "" {
		problems.Addf(varProtocol, "is not set, so the connection would be plaintext, but %s asks for more and is not read: "+
			"use the BASIS_MESSAGE_STORE_KAFKA_* variables, with PLAINTEXT if that one is for another client", other)
	}
	return problems.Err()
}

// asksForProtection returns the first of another client's variables that implies TLS or SASL, or "".
func asksForProtection(given setting.Environment) string {
	for _, prefix := range otherPrefixes {
		switch proto := given.Value(prefix + "SECURITY_PROTOCOL"); {
		case setting.Fold(proto) == setting.Fold(string(plaintext)):
			continue // that client ignores the rest too
		case proto != "":
			return prefix + "SECURITY_PROTOCOL"
		}
		for _, name := range protectionNames {
			for _, variable := range []string{prefix + name, prefix + name + setting.FileSuffix} {
				if given.Value(variable) != "" {
					return variable
				}
			}
		}
	}
	return ""
}
