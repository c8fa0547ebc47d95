package kafkaconn_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

func TestAJoinDoesNotWaitOutASilentConnection(t *testing.T) {
	broker, err := fakekafka.Start(fakekafka.Config{})
	require.NoError(t, err)
	defer broker.Close()
	link, err := proxy.Start(proxy.Config{Target: broker.Addr()})
	require.NoError(t, err)
	defer link.Close()
	options, err := kafkaconn.Settings{BootstrapServers: []string{broker.Addr()}}.Options()
	require.NoError(t, err)
	client, err := kgo.NewClient(append(options, kgo.RequestTimeoutOverhead(time.Second),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, link.Addr())
		}))...)
	require.NoError(t, err)
	defer client.Close()
	send := func(request kmsg.Request, timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		_, err := client.Request(ctx, request)
		return err
	}
	join := &kmsg.JoinGroupRequest{
		Group: "orders", ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
		SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 90_000,
	}
	require.NoError(t, send(join, time.Minute))
	require.NoError(t, send(&kmsg.HeartbeatRequest{Group: "orders"}, time.Minute))

	link.Silence()
	joined := make(chan error, 1)
	go func() { joined <- send(join, 15*time.Second) }()
	require.NoError(t, send(&kmsg.HeartbeatRequest{Group: "orders"}, time.Minute))
	require.NoError(t, <-joined)
}
