package apachekafka

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/waybill-go/waybill/internal/localstack"
)

// oneNode makes a single small node behave like a cluster, without the waits
// that suit a large one.
var oneNode = map[string]string{
	"process.roles":                  "broker,controller",
	"node.id":                        "1",
	"controller.listener.names":      "CONTROLLER",
	"inter.broker.listener.name":     "INTERNAL",
	"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
	"auto.create.topics.enable":      "false",

	"offsets.topic.replication.factor":                 "1",
	"offsets.topic.num.partitions":                     "1",
	"transaction.state.log.replication.factor":         "1",
	"transaction.state.log.min.isr":                    "1",
	"transaction.state.log.num.partitions":             "1",
	"share.coordinator.state.topic.replication.factor": "1",
	"share.coordinator.state.topic.min.isr":            "1",

	"group.initial.rebalance.delay.ms": "0",
	"group.min.session.timeout.ms":     "500",
	"broker.heartbeat.interval.ms":     "500",
	"log.cleaner.dedupe.buffer.size":   "4194304",
	"log.index.size.max.bytes":         "1048576",
}

// writeProperties writes the broker's configuration and the key that it names.
func (b *Broker) writeProperties() error {
	props := maps.Clone(oneNode)
	props["log.dirs"] = b.dir.Path("data")
	props["controller.quorum.voters"] = "1@" + localstack.Addr(b.controllerPort)
	own := ",INTERNAL://" + localstack.Addr(b.internalPort) + ",CONTROLLER://" + localstack.Addr(b.controllerPort)
	if len(b.cfg.Users) > 0 || b.cfg.JWKSURL != "" {
		own += ",SASL_SSL://" + b.SecureAddr()
		b.addSASL(props)
	}
	if b.cfg.ClientCertificates {
		own += ",SSL://" + b.CertificateAddr()
		props["listener.name.ssl.ssl.client.auth"] = "required"
	}
	if b.cfg.Authorizer {
		props["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
		props["super.users"] = "User:ANONYMOUS"
	}
	if err := b.addTLS(props); err != nil {
		return err
	}
	props["listeners"] = "PLAINTEXT://" + b.Addr() + own
	props["advertised.listeners"] = "PLAINTEXT://" + cmp.Or(b.cfg.AdvertisedAddr, b.Addr()) + own
	maps.Copy(props, b.cfg.Properties)
	return saveProperties(b.dir.Path(propertiesFile), props)
}

func saveProperties(path string, props map[string]string) error {
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(props)) {
		fmt.Fprintf(&file, "%s=%s\n", name, escapeProperty(props[name]))
	}
	return os.WriteFile(path, []byte(file.String()), 0o600)
}

func (b *Broker) addSASL(props map[string]string) {
	const listener = "listener.name.sasl_ssl."
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	var plain strings.Builder
	for _, u := range b.cfg.Users {
		fmt.Fprintf(&plain, " %q=%q", "user_"+u.Name, u.Password)
	}
	maps.Copy(props, map[string]string{
		listener + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		listener + "plain.sasl.jaas.config":         "org.apache.kafka.common.security.plain.PlainLoginModule required" + plain.String() + ";",
		listener + "scram-sha-256.sasl.jaas.config": scram,
		listener + "scram-sha-512.sasl.jaas.config": scram,
	})
	if b.cfg.JWKSURL == "" {
		return
	}
	const oauth = "org.apache.kafka.common.security.oauthbearer."
	props[listener+"sasl.enabled.mechanisms"] += ",OAUTHBEARER"
	maps.Copy(props, map[string]string{
		listener + "oauthbearer.sasl.jaas.config":                   oauth + "OAuthBearerLoginModule required;",
		listener + "oauthbearer.sasl.server.callback.handler.class": oauth + "OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url":                        b.cfg.JWKSURL,
		"sasl.oauthbearer.expected.audience":                        "waybill",
		"sasl.oauthbearer.clock.skew.seconds":                       "0",
	})
}

func (b *Broker) addTLS(props map[string]string) error {
	keystore := b.dir.Path("server.pem")
	maps.Copy(props, map[string]string{
		"ssl.keystore.type": "PEM", "ssl.keystore.location": keystore,
		"ssl.truststore.type": "PEM", "ssl.truststore.location": b.CAFile(),
	})
	if err := os.WriteFile(b.CAFile(), b.certs.CAPEM, 0o600); err != nil {
		return err
	}
	return os.WriteFile(keystore, slices.Concat(b.certs.KeyPEM, b.certs.CertPEM), 0o600)
}

// escapeProperty writes a value for a Java properties file, which is Latin-1
// with backslash escapes.
func escapeProperty(value string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(value)) {
		if unit < ' ' || unit > '~' || unit == '\\' {
			fmt.Fprintf(&out, `\u%04x`, unit)
		} else {
			out.WriteByte(byte(unit))
		}
	}
	return out.String()
}
