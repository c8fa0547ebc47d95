package kafkaconn

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const password = "p@ss/ w"

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

func TestLoginOnEmbeddedBroker(t *testing.T) {
	bundle, ca := authority(t)
	opts := []kfake.Opt{kfake.TLS(bundle.ServerTLS()), kfake.EnableSASL()}
	for _, mechanism := range mechanisms {
		opts = append(opts, kfake.Superuser(mechanism, "ann", password))
	}
	broker, err := fakekafka.Start(fakekafka.Config{Options: opts})
	require.NoError(t, err)
	defer broker.Close()
	testLogins(t, broker.Addr(), ca, "")
}

// testLogins tries a SASL_SSL listener that knows ann. refusal is what a wrong password must give.
func testLogins(t *testing.T, addr, ca, refusal string) {
	t.Helper()
	_, wrongCA := authority(t)
	for _, mechanism := range mechanisms {
		right := Settings{
			BootstrapServers: []string{addr}, SecurityProtocol: "SaslSsl", SASLMechanism: mechanism,
			SASLUsername: "ann", SASLPassword: password, CALocation: ca,
		}
		require.NoError(t, ping(t, right), mechanism)

		wrong := right
		wrong.SASLPassword = "hush"
		err := ping(t, wrong)
		require.ErrorContains(t, err, refusal, mechanism)
		assert.NotContains(t, err.Error(), "hush")

		for _, untrusted := range []string{wrongCA, ""} {
			wrong = right
			wrong.CALocation = untrusted
			require.ErrorContains(t, ping(t, wrong), "unknown authority", mechanism)
		}
	}
	require.NoError(t, ping(t, Settings{
		BootstrapServers: []string{addr}, SecurityProtocol: "SASL_SSL", TruststoreLocation: ca, TruststoreType: "PEM",
		SASLJAASConfig: scramModule + ` required username="ann" password="` + password + `";`,
	}))
}

func ping(t *testing.T, s Settings) error {
	t.Helper()
	opts, err := s.Options()
	require.NoError(t, err)
	return pingWith(t, opts)
}

func pingWith(t *testing.T, opts []kgo.Opt) error {
	t.Helper()
	client, err := kgo.NewClient(opts...)
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	return client.Ping(ctx)
}

func authority(t *testing.T) (bundle *certs.Bundle, caFile string) {
	t.Helper()
	bundle, err := certs.New()
	require.NoError(t, err)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, bundle.CAPEM, 0o600))
	return bundle, caFile
}
