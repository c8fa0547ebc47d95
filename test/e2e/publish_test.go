package e2e_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/publish"
)

func TestAPublishingStepWaitsOutKafkaAndUsesUpNoTry(t *testing.T) {
	w, broker := newControlledWorld(t)
	next := w.kafka.Topic(1)
	w.config.MaxTries, w.config.HandlerTimeout = 1, 10*time.Second // shorter than the outage
	w.config.TrafficSignals, w.config.TrafficTopics = []string{"record_published"}, []string{next}
	var down atomic.Bool
	broker.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		if down.Load() {
			return nil, errors.New("the broker hangs up"), true
		}
		return nil, nil, false
	})
	w.produce(record("k", "order"))
	down.Store(true)
	r := w.start(func(ctx context.Context, m *adapter.Message) error {
		if err := m.Publish(ctx, "announce", publish.Event{Topic: next, Payload: m.Payload}); err != nil {
			return err
		}
		return inStep("erp", succeed)(ctx, m)
	})
	r.waitNotReady("publish to " + next)
	down.Store(false)

	done := w.waitStatus("order", 1, contract.StatusCompleted)
	require.Zero(t, done.Retries)
	require.Equal(t, []string{"announce DELIVERED", "announce SKIPPED", "erp DELIVERED"}, w.attempts("order")[0].steps())
	headers := headersOf(w.kafka.Read(next, 1)[0])
	require.Equal(t, contract.PublishedID(w.name, "order", "announce"), headers.Text(contract.HeaderMessageID))
	require.Equal(t, "k", headers.Text(contract.HeaderCorrelationID))
	r.waitMetric(`integration_traffic_events_total{signal="record_published"}`, 1)
	r.waitReady()
}

func TestAStepThatPublishesToAMissingTopicFails(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.MaxTries = 1
	w.start(func(ctx context.Context, m *adapter.Message) error {
		return m.Publish(ctx, "announce", publish.Event{To: "nobody"})
	})
	w.produce(record("k", "order"))
	require.Contains(t, w.waitStatus("order", 1, contract.StatusDLQ).Error, "publish to bip.nobody.in: UNKNOWN_TOPIC")
}
