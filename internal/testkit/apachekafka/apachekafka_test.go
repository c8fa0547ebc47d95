//go:build kafka

package apachekafka_test

import (
	"context"
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestBroker(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*testenv.Patience)
	defer cancel()
	broker, err := apachekafka.Start(ctx, apachekafka.Config{Users: []apachekafka.User{{Name: "app", Password: "secret"}}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })

	t.Run("logins", func(t *testing.T) {
		login := func(trust *tls.Config, mechanism sasl.Mechanism) error {
			return testenv.KafkaAt(t, broker.SecureAddr()).Client(kgo.DialTLSConfig(trust), kgo.SASL(mechanism)).Ping(ctx)
		}
		trust, good := broker.Certs().ClientTLS(), scram.Auth{User: "app", Pass: "secret"}
		require.NoError(t, login(trust, good.AsSha256Mechanism()))
		require.NoError(t, login(trust, good.AsSha512Mechanism()))
		require.NoError(t, login(trust, plain.Auth{User: "app", Pass: "secret"}.AsMechanism()))
		require.ErrorIs(t, login(trust, scram.Auth{User: "app", Pass: "wrong"}.AsSha512Mechanism()), kerr.SaslAuthenticationFailed)
		other, err := certs.New()
		require.NoError(t, err)
		require.ErrorContains(t, login(other.ClientTLS(), good.AsSha512Mechanism()), "unknown authority")
	})

	t.Run("a finished transaction survives a kill", func(t *testing.T) {
		kafka := testenv.KafkaAt(t, broker.Addr())
		topic := kafka.Topic(1)
		producer := kafka.Client(kgo.TransactionalID("test"), kgo.DefaultProduceTopic(topic))
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("kept")).FirstErr())
		require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))
		require.Len(t, kafka.Read(topic, 1), 1) // so the commit marker is written; see Kill

		require.NoError(t, broker.Kill())
		require.NoError(t, broker.Restart(ctx))
		require.Equal(t, "kept", string(kafka.Read(topic, 1)[0].Value))
	})
}
