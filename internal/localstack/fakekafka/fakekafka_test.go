package fakekafka_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/localstack/fakekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestDataDirSurvivesRestart(t *testing.T) {
	dir := t.TempDir()
	first, err := fakekafka.Start(fakekafka.Config{DataDir: dir})
	require.NoError(t, err)
	defer first.Close()
	kafka := testenv.KafkaAt(t, first.Addr())
	topic, record := kafka.Topic(1), kgo.StringRecord("kept")
	kafka.Produce(topic, record)
	require.NoError(t, kafka.Admin.CommitAllOffsets(t.Context(), "group", kadm.OffsetsFromRecords(*record)))
	first.Close()

	second, err := fakekafka.Start(fakekafka.Config{DataDir: dir, Port: first.Port()})
	require.NoError(t, err)
	defer second.Close()
	require.Equal(t, "kept", string(kafka.Read(topic, 1)[0].Value))
	require.Equal(t, map[int32]int64{0: 1}, kafka.Committed("group", topic))
}
