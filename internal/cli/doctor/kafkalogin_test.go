package doctor_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/cli/doctor"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	_ "github.com/waybill-go/waybill/mskiam"
)

func newAuthority(t *testing.T) (bundle *certs.Bundle, caFile string) {
	bundle, err := certs.New()
	require.NoError(t, err)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, bundle.CAPEM, 0o600))
	return bundle, caFile
}

func startBroker(t *testing.T, options ...kfake.Opt) (*fakekafka.Broker, doctor.Environment) {
	broker, err := fakekafka.Start(fakekafka.Config{Options: append(options, kfake.SeedTopics(1, "in", "dlq"))})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	return broker, onKafka([]string{broker.Addr()}, "in", "dlq")
}

func TestClientCertificates(t *testing.T) {
	bundle, ca := newAuthority(t)
	stranger, _ := newAuthority(t)
	_, env := startBroker(t, kfake.TLS(bundle.MutualTLS()))
	env.Kafka.SecurityProtocol, env.Kafka.CALocation = "SSL", ca
	examine(t, env).has(t, "broker", doctor.Problem, "wants a client certificate", "SSL_KEYSTORE_LOCATION")

	files := certs.NewClientFiles(t)
	env.Kafka.KeystoreLocation, env.Kafka.KeystorePasswordFile = files.Keystore, files.KeystorePassword
	stranger.IssueClient(t, files, "orders", time.Hour)
	examine(t, env).has(t, "broker", doctor.Problem, "must trust CN=Waybill throw-away CA")
	bundle.IssueClient(t, files, "orders", -time.Minute)
	examine(t, env).has(t, "broker", doctor.Problem, "expired at", "Renew")
	bundle.IssueClient(t, files, "orders", 5*time.Minute)
	examine(t, env).has(t, "client certificate", doctor.Warning, "Renew it soon")
	bundle.IssueClient(t, files, "orders", time.Hour)
	found := examine(t, env)
	found.has(t, "client certificate", doctor.OK, "CN=orders")
	found.has(t, "broker", doctor.OK)
}

func TestTokensAndIAM(t *testing.T) {
	bundle, ca := newAuthority(t)
	broker, env := startBroker(t, kfake.TLS(bundle.ServerTLS()))
	// The broker offers any mechanism, and refuses every login.
	broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		switch response := request.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			return response, nil, true
		case *kmsg.SASLAuthenticateResponse:
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			return response, nil, true
		}
		return nil, nil, false
	})
	env.Kafka.SecurityProtocol, env.Kafka.CALocation, env.Kafka.SASLMechanism = "SASL_SSL", ca, "OAUTHBEARER"
	grant := oidctest.Start(t).StartClientGrant("hush-right", time.Hour)
	for want, oauth := range map[string]kafkaconn.OAuthSettings{
		"CLIENT_SECRET or the client id was refused": {TokenEndpointURL: grant.URL, ClientID: "orders", ClientSecret: "hush-wrong"},
		"A token was issued, but":                    {TokenEndpointURL: grant.URL, ClientID: "orders", ClientSecret: "hush-right"},
		"the token has not expired":                  {Token: "hush"},
	} {
		env.Kafka.OAuth = oauth
		examine(t, env).has(t, "broker", doctor.Problem, want)
	}

	env.Kafka.OAuth, env.Kafka.SASLMechanism = kafkaconn.OAuthSettings{}, "AWS_MSK_IAM"
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, name := range []string{
		"AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	examine(t, env).has(t, "broker", doctor.Problem, "found no AWS credentials", "service account")
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "AKID")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	examine(t, env).has(t, "broker", doctor.Problem, "kafka-cluster:Connect")
}

func TestABrokerWithoutDescribeConfigs(t *testing.T) {
	_, env := startBroker(t, testenv.Without(kmsg.DescribeConfigs))
	found := examine(t, env)
	found.has(t, "input topic", doctor.Warning, "does not support DescribeConfigs", "treated as compacted")
	found.has(t, "compression", doctor.Warning, "COMPRESSION_TYPE")
	found.has(t, "resends", doctor.OK, "through the journal")
}
