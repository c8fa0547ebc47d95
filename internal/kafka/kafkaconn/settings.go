// Package kafkaconn turns the contract's Kafka variables (CFG-3, CFG-18 to CFG-21) into franz-go
// options. It takes the names of both the .NET and the Camel adapter. A setting that asks for
// protection is either used or refused: there is no fallback to plaintext.
package kafkaconn

import (
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	varServers        = "KAFKA_BOOTSTRAP_SERVERS"
	varProtocol       = "BASIS_MESSAGE_STORE_KAFKA_SECURITY_PROTOCOL"
	varMechanism      = "BASIS_MESSAGE_STORE_KAFKA_SASL_MECHANISM"
	varUsername       = "BASIS_MESSAGE_STORE_KAFKA_SASL_USERNAME"
	varPassword       = "BASIS_MESSAGE_STORE_KAFKA_SASL_PASSWORD"
	varJAAS           = "BASIS_MESSAGE_STORE_KAFKA_SASL_JAAS_CONFIG"
	varCA             = "BASIS_MESSAGE_STORE_KAFKA_SSL_CA_LOCATION"
	varTruststore     = "BASIS_MESSAGE_STORE_KAFKA_SSL_TRUSTSTORE_LOCATION"
	varTruststoreType = "BASIS_MESSAGE_STORE_KAFKA_SSL_TRUSTSTORE_TYPE"
)

// Settings says how to reach Kafka. A zero field has its default.
type Settings struct {
	// BootstrapServers lists brokers as host:port; the port defaults to 9092. Required.
	BootstrapServers []string `env:"KAFKA_BOOTSTRAP_SERVERS"`
	// SecurityProtocol is PLAINTEXT (the default), SSL, SASL_SSL or SASL_PLAINTEXT.
	SecurityProtocol string `env:"BASIS_MESSAGE_STORE_KAFKA_SECURITY_PROTOCOL"`

	// SASLMechanism is SCRAM-SHA-512 (the default), SCRAM-SHA-256 or PLAIN.
	SASLMechanism string `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_MECHANISM"`
	// SASLUsername and SASLPassword, or else SASLJAASConfig, are required with a SASL protocol.
	SASLUsername   string         `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_USERNAME"`
	SASLPassword   setting.Secret `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_PASSWORD" setting:"verbatim"`
	SASLJAASConfig setting.Secret `env:"BASIS_MESSAGE_STORE_KAFKA_SASL_JAAS_CONFIG"`

	// CALocation is a PEM file of the authorities to trust. The default is the system's.
	CALocation string `env:"BASIS_MESSAGE_STORE_KAFKA_SSL_CA_LOCATION"`
	// TruststoreLocation is Camel's name for CALocation. The only TruststoreType is PEM.
	TruststoreLocation string `env:"BASIS_MESSAGE_STORE_KAFKA_SSL_TRUSTSTORE_LOCATION"`
	TruststoreType     string `env:"BASIS_MESSAGE_STORE_KAFKA_SSL_TRUSTSTORE_TYPE"`
}

type protocol string

const (
	plaintext     protocol = "PLAINTEXT"
	ssl           protocol = "SSL"
	saslSSL       protocol = "SASL_SSL"
	saslPlaintext protocol = "SASL_PLAINTEXT"
)

var protocols = []protocol{plaintext, ssl, saslSSL, saslPlaintext}

// Validate reports every bad setting as [setting.Problems]. It reads the CA file.
func (s Settings) Validate() error {
	_, err := s.Options()
	return err
}

// Options returns the client options for seed brokers, TLS and SASL.
func (s Settings) Options() ([]kgo.Opt, error) {
	var problems setting.Problems
	// An unknown protocol gives "", and the checks that depend on the protocol are skipped.
	proto := setting.Choice(&problems, varProtocol, protocol(s.SecurityProtocol), protocols...)
	opts := []kgo.Opt{kgo.SeedBrokers(s.seeds(&problems, proto)...), kgo.WithHooks(newSilenceWatch())}
	if config := s.tlsConfig(&problems, proto); config != nil {
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	if mechanism := s.saslMechanism(&problems, proto); mechanism != nil {
		opts = append(opts, kgo.SASL(mechanism))
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return slices.Clip(opts), nil
}

func (s Settings) seeds(problems *setting.Problems, proto protocol) []string {
	entries := strings.Fields(strings.ReplaceAll(strings.Join(s.BootstrapServers, ","), ",", " "))
	if len(entries) == 0 {
		problems.Add(varServers, "is required: a comma-separated list of host:port")
	}
	var seeds []string
	for _, entry := range entries {
		// Other clients accept a prefix such as SSL://. We drop it, but refuse one that suggests
		// protection which the configured protocol does not give.
		if listener, address, ok := strings.Cut(entry, "://"); ok {
			entry = address
			named, err := setting.Choose(protocol(listener), protocols...)
			if err != nil || proto != "" && named != plaintext && named != proto {
				problems.Addf(varServers, "has a scheme:// that does not match %s: give host:port alone", varProtocol)
			}
		}
		host, port, err := setting.HostPort(entry, "9092")
		if err != nil {
			problems.Add(varServers, err.Error())
		}
		seeds = append(seeds, net.JoinHostPort(host, port))
	}
	return seeds
}
