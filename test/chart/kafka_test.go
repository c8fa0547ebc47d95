//go:build chart

package chart

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	_ "github.com/waybill-go/waybill/mskiam"
)

var kafkaLogins = map[string]string{
	"PEM": `kafka: {securityProtocol: SSL, certificate: {secret: user, key: user.crt}, key: {secret: user, key: user.key},
  keyPassword: {secret: user, key: user.password}, compression: none, partitioner: crc32}`,
	"PKCS12": `kafka: {securityProtocol: SSL, keystore: {secret: user, key: user.p12}, keystorePassword: {secret: user, key: user.password}}`,
	"client credentials": `kafka: {securityProtocol: SASL_SSL, saslMechanism: OAUTHBEARER, oauthTokenUrl: "https://sso.example/token",
  oauthClientId: orders, oauthClientSecret: {secret: user, key: user.password}, oauthScope: a b, oauthAudience: kafka,
  oauthCa: {configMap: sso, key: ca.crt}, oauthExtensions: "a=1,b=2"}`,
	"a token": `kafka: {securityProtocol: SASL_SSL, saslMechanism: OAUTHBEARER, oauthToken: {secret: user, key: user.password}}`,
	"MSK":     `kafka: {securityProtocol: SASL_SSL, saslMechanism: AWS_MSK_IAM}`,
}

func TestEachPodThatReachesKafkaMountsItsLogin(t *testing.T) {
	bundle, err := certs.New()
	require.NoError(t, err)
	user := certs.NewClientFiles(t)
	bundle.IssueClient(t, user, "orders", time.Hour)
	files := map[string]string{
		"user/user.crt": user.Certificate, "user/user.key": user.Key, "user/user.p12": user.Keystore, "user/user.password": user.KeystorePassword,
		"sso/ca.crt": write(t, t.TempDir(), "ca", string(bundle.CAPEM)),
	}
	for name, login := range kafkaLogins {
		values := login + "\nconsole: {enabled: true}\ntopics: {create: true}"
		text, err := template(t, minimal, values)
		require.NoError(t, err, name)
		assert.NotContains(t, text, "subPath", "such a mount never sees a rotation")
		m := render(t, minimal, values)
		for object, pod := range map[string]podSpec{
			"the integration": m.pod(t, "Deployment", "orders"), "the console": m.pod(t, "Deployment", "orders-console"),
			"the hook": m.pod(t, "Job", "orders-topics"), "the test": m.get(t, "Pod", "orders-test").Spec.podSpec,
		} {
			sources := pod.settings()
			var environ []string
			for variable, value := range pod.Containers[0].values() {
				environ = append(environ, variable+"="+cmp.Or(files[sources[strings.TrimSuffix(variable, "_FILE")]], value))
			}
			var got kafkaconn.Settings
			require.NoError(t, setting.Parse(&got, environ), "%s in %s", name, object)
			assert.True(t, kafkaconn.ClientCertificate(got) != nil || kafkaconn.Mechanism(got) != "", "%s in %s", name, object)
			assert.Empty(t, got.KeyPassword+got.KeystorePassword+got.OAuth.ClientSecret+got.OAuth.Token, "a variable cannot rotate")
		}
	}
}

func TestTheTopicsHookCanHaveItsOwnCertificate(t *testing.T) {
	m := render(t, minimal, kafkaLogins["PKCS12"]+"\ntopics: {create: true, certificate: {secret: admin, key: crt}, key: {secret: admin, key: key}}")
	const prefix = "BASIS_MESSAGE_STORE_KAFKA_SSL_"
	hook := m.pod(t, "Job", "orders-topics").settings()
	assert.Subset(t, hook, map[string]string{prefix + "CERTIFICATE_LOCATION": "admin/crt", prefix + "KEY_LOCATION": "admin/key"})
	assert.NotContains(t, hook, prefix+"KEYSTORE_LOCATION")
	assert.NotContains(t, m.pod(t, "Deployment", "orders").settings(), prefix+"KEY_LOCATION")
}

func TestBadKafkaLoginsAreRefusedByName(t *testing.T) {
	const file, oauth = "{secret: a, key: b}", "securityProtocol: SASL_SSL, saslMechanism: OAUTHBEARER"
	for kafka, cause := range map[string]string{
		"certificate: " + file:                                                "kafka.certificate needs",
		"securityProtocol: SSL, key: " + file:                                 "certificate",
		"securityProtocol: SSL, certificate: " + file + ", keystore: " + file: "only one of",
		oauth:                                "set one of kafka.oauthTokenUrl",
		"oauthToken: " + file:                "need kafka.saslMechanism OAUTHBEARER",
		oauth + ", oauthToken: in-the-clear": "oauthToken",
		oauth + ", oauthToken: " + file + ", jaasConfig: " + file: "takes no kafka.password",
		"saslMechanism: OAUTHBEARER, oauthToken: " + file:         "set both or neither",
		"saslMechanism: AWS_MSK_IAM":                              "needs kafka.securityProtocol SASL_SSL",
	} {
		_, err := template(t, minimal, "kafka: {"+kafka+"}")
		assert.ErrorContains(t, err, cause, kafka)
	}
}
