package doctor_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/cli/doctor"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestEachInputIsChecked(t *testing.T) {
	k := testenv.Kafka(t)
	own, large, missing := k.Topic(1), k.Topic(2, "max.message.bytes=8388608"), testenv.Name("missing-")
	env := onKafka(k.Addrs, own, k.Topic(1))
	env.Inputs, env.Resend = inputs.Of(own, large, missing), own
	found := fmt.Sprint(examine(t, env))
	for _, want := range []string{
		large + " has 2 partitions", missing + " does not exist", large + " takes 8388608 bytes",
		"published to " + own, large + " is not the integration's own",
	} {
		assert.Contains(t, found, want)
	}

	env.Resend = ""
	env.Inputs = inputs.Parse(new(setting.Problems), env.Name, "", own+"|"+large, env.DLQ)
	examine(t, env).has(t, "input pattern", doctor.OK, "matches 2 topics")
	env.Inputs = inputs.Parse(new(setting.Problems), env.Name, "", missing+".*", env.DLQ)
	examine(t, env).has(t, "input pattern", doctor.Problem, "matches no topic")
}

func TestAResendTopicThatNobodyReads(t *testing.T) {
	k := testenv.Kafka(t)
	env := onKafka(k.Addrs, k.Topic(1), k.Topic(1))
	env.Resend = k.Topic(1)
	examine(t, env).has(t, "resend readers", doctor.Warning, env.Resend, "REPLAY_INPUT_TOPIC_PATTERN")

	reader, err := kgo.NewClient(kgo.SeedBrokers(k.Addrs...), kgo.ConsumerGroup(testenv.Name("group-")), kgo.ConsumeTopics(env.Resend))
	require.NoError(t, err)
	defer reader.Close()
	k.Produce(env.Resend, &kgo.Record{})
	require.NoError(t, reader.PollFetches(t.Context()).Err())
	examine(t, env).has(t, "resend readers", doctor.OK)
}
