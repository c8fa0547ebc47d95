package e2e_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/oidctest"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/publish"
)

// startPlainBroker starts a broker that refuses compressed batches, as Event Hubs is reported to.
func startPlainBroker(t *testing.T, options ...kfake.Opt) *fakekafka.Broker {
	broker, err := fakekafka.Start(fakekafka.Config{Options: options})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	broker.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		topic := request.(*kmsg.ProduceRequest).Topics[0]
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(topic.Partitions[0].Records); err != nil || batch.Attributes&7 == 0 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{
			{Partition: topic.Partitions[0].Partition, ErrorCode: kerr.UnsupportedForMessageFormat.Code},
		}}}
		return response, nil, true
	})
	return broker
}

func (w *world) publishEvents(events ...publish.Event) error {
	publisher, err := publish.New(publish.Config{Kafka: w.config.Kafka})
	require.NoError(w.t, err)
	defer publisher.Close()
	_, err = publisher.Publish(w.t.Context(), events...)
	return err
}

func TestABrokerWithoutDescribeConfigsOrCompression(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *fakekafka.Broker{
		"it is not offered": func(t *testing.T) *fakekafka.Broker {
			return startPlainBroker(t, testenv.Without(kmsg.DescribeConfigs, kmsg.InitProducerID, kmsg.OffsetForLeaderEpoch))
		},
		"it is refused": func(t *testing.T) *fakekafka.Broker {
			broker := startPlainBroker(t)
			broker.ControlKey(int16(kmsg.DescribeConfigs), func(request kmsg.Request) (kmsg.Response, error, bool) {
				broker.KeepControl()
				asked := request.(*kmsg.DescribeConfigsRequest).Resources[0]
				response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
				response.Resources = []kmsg.DescribeConfigsResponseResource{
					{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: kerr.InvalidRequest.Code},
				}
				return response, nil, true
			})
			return broker
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{kafka: testenv.KafkaAt(t, start(t).Addr())})
			// It is too large for a batch, and so takes the way that prefers another codec.
			large := publish.Event{To: w.name, ID: "large", Payload: []byte(`"` + strings.Repeat("a", 600<<10) + `"`)}
			small := publish.Event{To: w.name, ID: "small", Payload: []byte(`"` + strings.Repeat("a", 1<<10) + `"`)}
			require.ErrorContains(t, w.publishEvents(small), "KAFKA_COMPRESSION_TYPE=none")

			w.config.Kafka.Compression = "None"
			require.NoError(t, w.publishEvents(small, large))
			r := w.start(refuseFirstAttempt)
			w.waitCount(contract.StatusDLQ, 2)
			w.deadLetters(2)
			require.Equal(t, api.ThroughJournal, ask[api.ResendReceipt](&r.observed, "messages/small/resend", "{}").Through)
			w.waitStatus("small", 2, contract.StatusCompleted)
		})
	}
}

func TestEachCompressionType(t *testing.T) {
	w := newWorld(t, layout{})
	codecs := []string{kgo.CodecNone: "none", kgo.CodecGzip: "gzip", kgo.CodecSnappy: "snappy", kgo.CodecLz4: "lz4", kgo.CodecZstd: "zstd"}
	for _, codec := range codecs {
		w.config.Kafka.Compression = codec
		require.NoError(t, w.publishEvents(publish.Event{To: w.name, Payload: []byte(`"` + strings.Repeat(rand.Text(), 100) + `"`)}))
	}
	for i, r := range w.kafka.Read(w.input, len(codecs)) {
		require.Equal(t, codecs[i], codecs[r.Attrs.CompressionType()])
	}
}

// The partitions are those that librdkafka chooses among 12 with murmur2_random, consistent_random
// and fnv1a_random.
func TestKeysArePlacedAsOtherProducersPlaceThem(t *testing.T) {
	t.Parallel()
	keys := []string{"customer-17", "order/42", "Zürich", "a", "123456789"}
	for partitioner, want := range map[string][]int32{
		"":      {4, 10, 1, 4, 6},
		"CRC32": {11, 0, 6, 3, 2},
		"fnv1a": {8, 6, 8, 0, 0},
	} {
		t.Run(partitioner, func(t *testing.T) {
			w := newWorld(t, layout{partitions: 12})
			w.config.Kafka.Partitioner = partitioner
			var events []publish.Event
			for _, key := range keys {
				events = append(events, publish.Event{To: w.name, Key: key, Payload: []byte("{}")})
			}
			require.NoError(t, w.publishEvents(events...))
			placed := map[string]int32{}
			for _, r := range w.kafka.Read(w.input, len(keys)) {
				placed[string(r.Key)] = r.Partition
			}
			for i, key := range keys {
				require.Equal(t, want[i], placed[key], key)
			}
		})
	}
}

func TestAPublisherThatRunsOutOfTimeNamesItsFailedLogin(t *testing.T) {
	t.Parallel()
	broker, err := fakekafka.Start(fakekafka.Config{Options: []kfake.Opt{kfake.EnableSASL()}})
	require.NoError(t, err)
	defer broker.Close()
	broker.ControlKey(int16(kmsg.SASLHandshake), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, true
	})
	grant := oidctest.Start(t).StartClientGrant("hush-right", time.Hour)
	publisher, err := publish.New(publish.Config{Kafka: publish.KafkaConfig{
		BootstrapServers: []string{broker.Addr()}, SecurityProtocol: "SASL_PLAINTEXT", SASLMechanism: "OAUTHBEARER",
		OAuth: publish.KafkaOAuthConfig{TokenEndpointURL: grant.URL, ClientID: "orders", ClientSecret: "hush-wrong"},
	}})
	require.NoError(t, err)
	defer publisher.Close()
	for _, count := range []int{1, 5000} {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		_, err = publisher.Publish(ctx, slices.Repeat([]publish.Event{{To: "orders", Payload: []byte("{}")}}, count)...)
		cancel()
		require.ErrorContains(t, err, "invalid_client")
		require.NotContains(t, err.Error(), "hush")
	}
}
