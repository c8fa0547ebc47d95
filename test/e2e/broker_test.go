package e2e_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// newControlledWorld has an embedded broker, whose answers the test can replace.
func newControlledWorld(t *testing.T) (*world, *fakekafka.Broker) {
	t.Parallel()
	broker, err := fakekafka.Start(fakekafka.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	return buildWorld(t, layout{kafka: testenv.KafkaAt(t, broker.Addr())}), broker
}

func TestAnEmptyRereadIsNotALostRecord(t *testing.T) {
	w, broker := newControlledWorld(t)
	w.config.OnFailure, w.config.PayloadMode = "hold-key", "metadata-only"
	r := w.start(refusing("first"))
	w.produce(record("k", "first"), record("k", "second"))
	w.waitStatus("second", 1, contract.StatusReceived)

	answered := w.newGate()
	broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		if fetch.MaxWaitMillis > 0 { // the consumer's own
			return nil, nil, false
		}
		answered.open()
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{
			Topic: w.input, TopicID: fetch.Topics[0].TopicID,
			Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 2, LastStableOffset: 2}},
		}}
		return response, nil, true
	})
	r.operate("messages/first/skip", "")
	await(w, "the empty answer", answered.opened)
	w.waitNothingParked()
	require.Equal(t, contract.StatusCompleted, w.logRow("second").Status)
}

func TestAnOffsetFetchErrorIsNotAnOffsetReset(t *testing.T) {
	w, broker := newControlledWorld(t)
	w.config.DrainTimeout = time.Millisecond
	w.produce(series(5, 5)...)
	r := w.start(w.newGate().holding("m0"))
	w.waitCount(contract.StatusCompleted, 4)
	r.stop()

	broker.ControlKey(int16(kmsg.OffsetFetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.OffsetFetchRequest)
		response := fetch.ResponseKind().(*kmsg.OffsetFetchResponse)
		response.Groups = []kmsg.OffsetFetchResponseGroup{{Group: w.name, Topics: []kmsg.OffsetFetchResponseGroupTopic{{
			Topic: w.input, TopicID: fetch.Groups[0].Topics[0].TopicID,
			Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: -1, ErrorCode: kerr.TopicAuthorizationFailed.Code}},
		}}}}
		return response, nil, true
	})
	var c calls
	r = w.launch(c.of(succeed))
	r.waitLog(kerr.TopicAuthorizationFailed.Message)
	require.Contains(t, r.waitLog("partition assigned"), `"offset":0`)
	w.waitCaughtUp()
	require.Equal(t, []string{"m0"}, c.ids())
}

func TestABatchThatCannotBeDecompressedStopsOnlyItsPartition(t *testing.T) {
	t.Parallel()
	broker, err := fakekafka.Start(fakekafka.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	w := buildWorld(t, layout{partitions: 2, kafka: testenv.KafkaAt(t, broker.Addr())})
	w.produceTo(0, record("k", "before"))
	client := w.kafka.Client(kgo.DefaultProduceTopic(w.input), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.WithCompressor(garbler{}))
	require.NoError(t, client.ProduceSync(t.Context(), record("k", "garbled")).FirstErr())
	w.produceTo(0, record("k", "behind"))

	var c calls
	r := w.launch(c.of(succeed))
	r.waitLog(w.input + "/0@1 cannot be read")
	w.produceTo(1, record("other", "elsewhere"))
	w.eventually("both commits", func() bool { return w.committed(0) > 0 && w.committed(1) == 1 })
	require.Equal(t, []string{"before", "elsewhere"}, c.ids())
	require.EqualValues(t, 1, w.committed(0))
}

// garbler writes batches that have a valid CRC and no valid zstd. Apache Kafka refuses those.
type garbler struct{}

func (garbler) Compress(*bytes.Buffer, []byte, ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	return []byte("not zstd"), kgo.CodecZstd
}
