package kafkaconn

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
)

func dialOnly(address string) dialFunc {
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

type closing struct {
	sasl.Mechanism
	closed atomic.Bool
}

func (c *closing) Close() { c.closed.Store(true) }

func TestTheProgramsOwnMechanismTLSAndOptions(t *testing.T) {
	bundle, _ := authority(t)
	broker, err := fakekafka.Start(fakekafka.Config{Options: []kfake.Opt{
		kfake.TLS(bundle.ServerTLS()), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", password),
	}})
	require.NoError(t, err)
	defer broker.Close()
	own := &closing{Mechanism: plain.Auth{User: "ann", Pass: password}.AsMechanism()}
	options, err := Settings{
		BootstrapServers: []string{broker.Addr()}, SecurityProtocol: "SASL_SSL", SASL: own, TLS: bundle.ClientTLS(),
		ClientOptions: []kgo.Opt{kgo.ClientID("ours"), kgo.Rack("zone-a"), kgo.DialTimeout(time.Minute), kgo.MaxVersions(kversion.V2_8_0())},
	}.Options()
	require.NoError(t, err)
	client, err := kgo.NewClient(options...)
	require.NoError(t, err)
	require.NoError(t, client.Ping(t.Context()))
	assert.Equal(t, "ours", client.OptValue(kgo.ClientID))
	assert.Equal(t, "zone-a", client.OptValue(kgo.Rack))
	client.Close()
	assert.False(t, own.closed.Load(), "other clients still use the mechanism")
}

type pool struct{}

func (pool) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return nil }
func (pool) PutDecompressBytes([]byte)                                  {}

func TestOptionsThatWouldUndoAGuaranteeAreRefused(t *testing.T) {
	for want, options := range map[string][]kgo.Opt{
		"is for producers":       {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite(), kgo.DefaultProduceTopicAlways()},
		"is for consumer groups": {kgo.GreedyAutoCommit(), kgo.InstanceID("a")},
		"is for consumers":       {kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.ConsumeTopics("a"), kgo.DisableFetchCRCValidation()},
		"names brokers":          {kgo.SeedBrokers("b.invalid")},
		"configures TLS":         {kgo.DialTLS()},
		"configures SASL":        {kgo.SASL(plain.Auth{}.AsMechanism())},
		"gives a context":        {kgo.WithContext(t.Context())},
		"creates topics":         {kgo.AllowAutoTopicCreation()},
		"pools memory":           {kgo.WithPools(pool{})},
		"lowers the size":        {kgo.BrokerMaxReadBytes(60 << 20), kgo.BrokerMaxWriteBytes(60 << 20)},
		"limits requests":        {kgo.MaxVersions(kversion.V0_10_2())},
		"is nil":                 {nil},
	} {
		for _, option := range options {
			err := Settings{BootstrapServers: []string{"a"}, ClientOptions: []kgo.Opt{kgo.ClientID("fine"), option}}.Validate()
			assert.ErrorContains(t, err, "at index 1, that "+want)
		}
	}
}

func TestTheProgramsOwnLoginIsUsedOrRefused(t *testing.T) {
	bundle, ca := authority(t)
	own := plain.Auth{}.AsMechanism()
	for want, s := range map[string]Settings{
		fieldSASL + " is set, but":   {SASL: own},
		fieldTLS + " is set, but":    {TLS: new(tls.Config)},
		"logs in with its own":       {SecurityProtocol: "SASL_SSL", SASL: own, SASLPassword: "hush"},
		"disagrees with the program": {SecurityProtocol: "SASL_SSL", SASL: own, SASLMechanism: "SCRAM-SHA-512"},
		"has InsecureSkipVerify":     {SecurityProtocol: "SSL", TLS: &tls.Config{InsecureSkipVerify: true}},
		"both say whom to trust":     {SecurityProtocol: "SSL", TLS: bundle.ClientTLS(), CALocation: ca},
	} {
		s.BootstrapServers = []string{"a"}
		assert.ErrorContains(t, s.Validate(), want)
	}
}
