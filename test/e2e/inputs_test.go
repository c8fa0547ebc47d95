package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
)

func (w *world) lagSeries(partition int) string {
	return fmt.Sprintf(`waybill_consumer_lag{partition="%d",topic=%q}`, partition, w.input)
}

// theirTopic names a topic that only this world's pattern matches.
func (w *world) theirTopic(name string) string { return w.name + "-theirs." + name }

func (w *world) produceOn(topic string, records ...*kgo.Record) {
	w.t.Helper()
	other := *w
	other.input = topic
	other.produce(records...)
}

func TestTheSameKeyInTwoTopicsIsTwoKeys(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	second := w.kafka.Topic(1)
	w.config.InputTopic, w.config.OnFailure = w.input+" , "+second, "hold-key"
	var c calls
	r := w.start(c.of(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "fails" {
			return adapter.Permanent(errDown)
		}
		return nil
	}))
	w.produce(record("k", "fails"), record("k", "held"))
	w.waitStatus("held", 1, contract.StatusReceived)
	w.produceOn(second, record("k", "free"))
	w.waitStatus("free", 1, contract.StatusCompleted)
	require.Equal(t, []string{"fails", "free"}, c.ids())
	require.Equal(t, second, c.all()[1].Position.Topic)
	r.waitMetric(w.lagSeries(0), 0)
}

func TestAMissingTopicHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	late := w.theirTopic("late")
	w.config.InputTopic, w.config.StartFrom = w.input+","+late, "latest"
	r := w.launch(adapter.HandlerFunc(succeed))
	r.waitLog("partition assigned")
	w.produce(record("k", "early"))
	w.waitStatus("early", 1, contract.StatusCompleted)
	r.waitNotReady(late)

	w.kafka.CreateTopic(late, 2)
	w.produceOn(late, record("k", "late"))
	w.waitStatus("late", 1, contract.StatusCompleted)
	r.waitReady()
}

func TestAPatternPicksUpTopicsAndOneCanBeRecreatedAlone(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		steady, recreated := w.theirTopic("steady"), w.theirTopic("recreated")
		w.config.InputTopic, w.config.InputPattern = "", w.theirTopic(".*")
		w.config.DLQTopic = w.theirTopic("dlq")
		w.kafka.CreateTopic(w.config.DLQTopic, 1)
		w.kafka.CreateTopic(steady, 1)
		w.produceOn(w.config.DLQTopic, record("k", "dead"))
		var c calls
		running := w.newGate()
		r := w.start(c.of(running.holding("long")))
		w.produceOn(steady, record("k", "long"))
		w.waitCalls(&c, "long", 1)

		w.kafka.CreateTopic(recreated, 1)
		w.produceOn(recreated, named("old", 5, 5)...)
		w.waitCount(contract.StatusCompleted, 5)
		w.recreate(recreated)
		w.produceOn(recreated, named("new", 8, 8)...)
		w.waitCount(contract.StatusCompleted, 5+8)

		running.open()
		w.waitStatus("long", 1, contract.StatusCompleted)
		require.Len(t, c.all(), 5+8+1, "no record ran twice, and the DLQ was not read")
		require.NotContains(t, r.log(), "joining the consumer group anew")
	})
}

func TestLatestIsFixedAtTheFirstStart(t *testing.T) {
	onBothStores(t, layout{partitions: 2}, func(t *testing.T, w *world) {
		w.config.StartFrom = " Latest "
		w.produceTo(0, record("a", "before-0"))
		w.produceTo(1, record("b", "before-1"))
		var c calls
		w.start(c.of(succeed)).stop()

		later := w.kafka.Topic(1)
		w.config.InputTopic += "," + later
		w.produceOn(later, record("c", "in-a-later-topic"))
		w.produceTo(1, record("b", "while-stopped"))
		w.start(c.of(succeed))
		w.waitCount(contract.StatusCompleted, 2)
		w.waitCaughtUp()
		require.ElementsMatch(t, []string{"in-a-later-topic", "while-stopped"}, c.ids())
	})
}

func TestAStartWithoutTopicsCountsAsTheFirst(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.InputTopic, w.config.InputPattern, w.config.StartFrom = "", w.theirTopic(".*"), "latest"
	r := w.launch(adapter.HandlerFunc(succeed))
	r.waitNotReady("no topic that this login may see matches")
	r.stop()

	w.kafka.CreateTopic(w.theirTopic("a"), 1)
	w.produceOn(w.theirTopic("a"), record("k", "while-stopped"))
	w.start(succeed)
	w.waitStatus("while-stopped", 1, contract.StatusCompleted)
}

func TestStartFromATime(t *testing.T) {
	w := newWorld(t, layout{partitions: 2})
	from := time.Now().Add(-time.Hour).Truncate(time.Second)
	at := func(id string, after time.Duration) *kgo.Record {
		r := record("k", id)
		r.Timestamp = from.Add(after)
		return r
	}
	w.produceTo(0, at("too-old", -time.Millisecond), at("first", 0), at("second", time.Minute))
	w.produceTo(1, at("all-old", -time.Minute))
	w.config.StartFrom = from.In(time.FixedZone("", 2*60*60)).Format(time.RFC3339)
	var c calls
	w.start(c.of(succeed))
	w.waitCount(contract.StatusCompleted, 2)
	w.waitCaughtUp()
	require.Equal(t, []string{"first", "second"}, c.ids())
}

func TestBadStartsAreRefused(t *testing.T) {
	for start, want := range map[string]string{
		"newest": "must be earliest, latest, or a time", "2026-03-01T00:00:00": "with its zone", "2999-01-01T00:00:00Z": "in the future",
	} {
		_, err := adapter.New(adapter.Config{StartFrom: start}, adapter.HandlerFunc(succeed))
		require.ErrorContains(t, err, want)
	}
}

// theirs is a record of a producer that knows nothing of Waybill.
func theirs(key, payload string) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(payload)}
}

func payloadID(r *contract.Record) string { return gjson.GetBytes(r.Value, "id").String() }

var idFromPayload = adapter.WithMessageID(payloadID)

func TestFilteredRecordsAreCountedAndCostNoRow(t *testing.T) {
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "zstd": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{foreign: true})
			const count = 3000
			var records []*kgo.Record
			var want []string
			for i := range count {
				payload := fmt.Sprintf(`{"country":"SE","n":%d}`, i)
				if i%100 == 50 {
					payload = strings.Replace(payload, "SE", "NO", 1)
					want = append(want, payload)
				}
				records = append(records, theirs("k", payload))
			}
			producer, err := kgo.NewClient(kgo.SeedBrokers(w.kafka.Addrs...), kgo.DefaultProduceTopic(w.input), kgo.ProducerBatchCompression(codec))
			require.NoError(t, err)
			defer producer.Close()
			require.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())

			var c calls
			r := w.start(c.of(succeed), adapter.WithFilter(func(r *contract.Record) bool { return gjson.GetBytes(r.Value, "country").Str == "NO" }))
			w.waitCaughtUp()
			require.Equal(t, want, c.payloads())
			require.EqualValues(t, count-len(want), r.metric("waybill_records_filtered_total"))
			var rows int
			require.NoError(t, w.db.Pool.QueryRow(t.Context(), `SELECT count(*) FROM waybill_message`).Scan(&rows))
			require.Equal(t, len(want), rows)
		})
	}
}

func TestACorrectionNeedNotPassTheFilter(t *testing.T) {
	onBothWays(t, layout{}, func(t *testing.T, w *world) {
		r := w.start(func(_ context.Context, m *adapter.Message) error {
			if m.Attempt == 1 {
				return adapter.Permanent(errDown)
			}
			return nil
		}, idFromPayload, adapter.WithFilter(func(r *contract.Record) bool { return strings.Contains(string(r.Value), "ours") }))
		w.produce(theirs("k", `{"id":"e-1","for":"ours"}`))
		w.waitStatus("e-1", 1, contract.StatusDLQ)
		r.resend("e-1", `{"payload":"{\"id\":\"e-2\"}"}`)
		w.waitStatus("e-1", 2, contract.StatusCompleted)
	})
}

func TestAProducersRepeatsCallNoStepAgain(t *testing.T) {
	onBothStores(t, layout{foreign: true}, func(t *testing.T, w *world) {
		var c calls
		w.start(inStep("erp", c.of(succeed)), idFromPayload)
		const first, other = `{"id":9007199254740993}`, `{"id":9007199254740992}`
		w.produce(theirs("k", first), theirs("k", first), theirs("k", other), theirs("k", `{}`), theirs("k", `{}`))
		w.waitCaughtUp()
		require.Equal(t, []string{first, other, `{}`, `{}`}, c.payloads())
		w.waitStatus("9007199254740993", 1, contract.StatusCompleted)
	})
}

func TestARecordThatWaitsByPositionKeepsTheIDOfItsRule(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	w.config.PayloadMode, w.config.OnFailure = "metadata_only", "hold-key"
	var c calls
	handler := c.of(func(_ context.Context, m *adapter.Message) error {
		if m.ID == "e-1" && m.Attempt == 1 {
			return adapter.Permanent(errDown)
		}
		return nil
	})
	r := w.start(handler, idFromPayload)
	w.produce(theirs("k", `{"id":"e-1"}`), theirs("k", `{"id":"e-2"}`))
	w.waitStatus("e-2", 1, contract.StatusReceived)
	r.stop()

	r = w.start(handler, adapter.WithMessageID(func(r *contract.Record) string { return r.Topic + ":" + payloadID(r) }))
	r.resend("e-1", "{}")
	w.waitStatus("e-2", 1, contract.StatusCompleted)
	require.Equal(t, []string{"e-1", "e-1", "e-2"}, c.ids())
	require.JSONEq(t, `{"id":"e-1"}`, c.payloads()[1])
}

func (c *calls) payloads() (seen []string) {
	for _, m := range c.all() {
		seen = append(seen, string(m.Payload))
	}
	return seen
}

func (w *world) recreate(topic string) {
	w.t.Helper()
	_, err := w.kafka.Admin.DeleteTopic(w.t.Context(), topic)
	require.NoError(w.t, err)
	w.kafka.CreateTopic(topic, 1)
}

// Most brokers take a commit by the topic's name, even one that is meant for its predecessor.
func TestACommitThatReachedARecreatedTopicSkipsNothing(t *testing.T) {
	onBothStores(t, layout{}, func(t *testing.T, w *world) {
		r := w.start(succeed)
		w.produce(named("old", 5, 5)...)
		w.waitCaughtUp()
		r.stop()
		stale, err := w.kafka.Admin.FetchOffsets(t.Context(), w.name)
		require.NoError(t, err)

		w.recreate(w.input)
		w.produce(named("new", 8, 8)...)
		require.NoError(t, w.kafka.Admin.CommitAllOffsets(t.Context(), w.name, stale.Offsets()))
		w.start(succeed)
		w.waitCount(contract.StatusCompleted, 5+8)
	})
}

func TestAResendByPositionNeverRunsAnotherRecord(t *testing.T) {
	w := newWorld(t, layout{foreign: true})
	w.config.PayloadMode, w.config.OnFailure = "metadata_only", "hold-key"
	w.config.DrainTimeout = time.Millisecond
	var before, after calls
	r := w.start(before.of(func(ctx context.Context, m *adapter.Message) error {
		if m.Attempt > 1 {
			<-ctx.Done()
		}
		return adapter.Permanent(errDown)
	}), idFromPayload)
	w.produce(theirs("k", `{"id":"e-1"}`))
	w.waitStatus("e-1", 1, contract.StatusDLQ)
	r.resend("e-1", "{}")
	w.waitCalls(&before, "e-1", 2)
	r.stop()

	w.recreate(w.input)
	w.produce(theirs("other", `{"id":"x-9"}`))
	w.start(after.of(succeed), idFromPayload)
	w.waitStatus("x-9", 1, contract.StatusCompleted)
	w.eventually("the resend has left the inbox", func() bool {
		var waiting bool
		require.NoError(t, w.db.Pool.QueryRow(t.Context(), `SELECT EXISTS (TABLE waybill_inbox)`).Scan(&waiting))
		return !waiting
	})
	require.Equal(t, []string{"x-9"}, after.ids())
}
