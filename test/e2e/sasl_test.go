//go:build kafka

package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestSCRAMOverTLSOnApacheKafka(t *testing.T) {
	t.Parallel()
	user := apachekafka.User{Name: "orders", Password: "hush-right"}
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{Users: []apachekafka.User{user}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	secured := func(t *testing.T) *world {
		w := newWorld(t, layout{kafka: testenv.KafkaAt(t, broker.Addr())})
		w.config.Kafka = adapter.KafkaConfig{
			BootstrapServers: []string{broker.SecureAddr()}, SecurityProtocol: "SASL_SSL",
			SASLUsername: user.Name, SASLPassword: adapter.Secret(user.Password), CALocation: broker.CAFile(),
		}
		return w
	}
	requireRefused := func(w *world, reason string) {
		r := w.launch(adapter.HandlerFunc(succeed))
		answer := r.waitNotReady(reason)
		r.waitLog(reason)
		r.stop()
		require.Contains(w.t, answer, "kafka")
		require.NotContains(w.t, answer+r.log(), "hush")
	}

	t.Run("input, DLQ and resend", func(t *testing.T) { secured(t).requireUsualRows() })
	t.Run("wrong password", func(t *testing.T) {
		w := secured(t)
		w.config.Kafka.SASLPassword = "hush-wrong"
		requireRefused(w, "SASL_AUTHENTICATION_FAILED")
	})
	t.Run("wrong CA", func(t *testing.T) {
		w := secured(t)
		stranger, err := certs.New()
		require.NoError(t, err)
		w.config.Kafka.CALocation = filepath.Join(t.TempDir(), "ca.pem")
		require.NoError(t, os.WriteFile(w.config.Kafka.CALocation, stranger.CAPEM, 0o600))
		requireRefused(w, "certificate signed by unknown authority")
	})
}
