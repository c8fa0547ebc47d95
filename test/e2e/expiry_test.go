//go:build kafka

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// A minute is the shortest retention of offsets that Kafka has.
func TestOffsetsThatKafkaItselfExpires(t *testing.T) {
	t.Parallel()
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{
		Properties: map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "500"},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	w := buildWorld(t, layout{partitions: 4, kafka: testenv.KafkaAt(t, broker.Addr())})
	w.produce(series(40, 20)...)
	r := w.start(refusing("m3"))
	w.eventually("the journal to note the commits", func() bool {
		return scalar[int](w, `SELECT coalesce(sum(committed_offset), 0) FROM waybill_partition`) == 40
	})
	r.stop()
	w.eventually("the offsets to expire", func() bool { return len(w.kafka.Committed(w.name, w.input)) == 0 })

	var c calls
	w.produce(record("k3", "new"))
	replicas := []*replica{w.launch(c.of(succeed)), w.launch(c.of(succeed))}
	w.waitCaughtUp()
	require.Equal(t, []string{"new"}, c.ids())
	require.Contains(t, replicas[0].log()+replicas[1].log(), expiredLine)
}
