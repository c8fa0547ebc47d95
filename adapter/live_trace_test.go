//go:build !unit

package adapter_test

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// collect has the standard variable point at a collector, and returns what that received.
func collect(t *testing.T) func() []*otlp.Span {
	var mu sync.Mutex
	var spans []*otlp.Span
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, proto.Unmarshal(body, &export))
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.ResourceSpans {
			spans = append(spans, resource.ScopeSpans[0].Spans...)
		}
	}))
	return func() []*otlp.Span {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(spans)
	}
}

func attributesOf(span *otlp.Span) map[string]string {
	attributes := map[string]string{}
	for _, a := range span.Attributes {
		attributes[a.Key] = a.Value.GetStringValue()
		if a.Value.GetBoolValue() {
			attributes[a.Key] = "true"
		}
	}
	return attributes
}

func TestATombstonesSpanSaysSo(t *testing.T) {
	exported := collect(t)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
	l := startLive(t, adapter.HandlerFunc(func(context.Context, *adapter.Message) error { return nil }))
	l.kafka.Produce(l.config.InputTopic, &kgo.Record{Key: []byte("gone")})
	testenv.Eventually(t, "a span", func() bool { return len(exported()) == 1 })
	assert.Equal(t, "true", attributesOf(exported()[0])["messaging.kafka.message.tombstone"])
}

func TestOneTraceRunsFromProducerThroughStepDLQAndResend(t *testing.T) {
	exported, atTarget := collect(t), make(chan string, 2)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
	l := startLive(t, posting(serve(t, func(w http.ResponseWriter, r *http.Request) {
		atTarget <- r.Header.Get("traceparent")
		if r.Header.Get(contract.HeaderAttempt) == "1" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})))
	l.send("m-1", "traceparent", traceparent)
	l.waitFor(1, contract.StatusDLQ)
	require.Equal(t, http.StatusAccepted, l.request(http.MethodPost, "/admin/messages/m-1/resend").Code)
	l.waitFor(1, contract.StatusCompleted)
	testenv.Eventually(t, "four spans", func() bool { return len(exported()) == 4 })

	spans := exported() // in the order of their ends: step, try, step, try
	continuing := func(span *otlp.Span) string {
		return "00-" + producerTrace + "-" + hex.EncodeToString(span.SpanId) + "-01"
	}
	for i, status := range []otlp.Status_StatusCode{otlp.Status_STATUS_CODE_ERROR, otlp.Status_STATUS_CODE_UNSET} {
		step, try := spans[2*i], spans[2*i+1]
		assert.Equal(t, "process "+l.config.InputTopic, try.Name)
		assert.Equal(t, producerTrace, hex.EncodeToString(try.TraceId))
		assert.Equal(t, producerSpan, hex.EncodeToString(try.ParentSpanId))
		assert.Equal(t, status, try.Status.GetCode())
		attributes := attributesOf(try)
		assert.Subset(t, attributes, map[string]string{
			"messaging.system": "kafka", "messaging.operation.name": "process", "messaging.operation.type": "process",
			"messaging.destination.name": l.config.InputTopic, "messaging.consumer.group.name": l.config.Name, "messaging.message.id": "m-1",
		})
		assert.Regexp(t, `^\d+$`, attributes["messaging.destination.partition.id"])
		assert.NotContains(t, attributes, "messaging.kafka.message.tombstone")
		assert.Equal(t, status == otlp.Status_STATUS_CODE_ERROR, attributes["error.type"] != "")
		assert.NotContains(t, attributes["error.type"], "Signal")
		assert.Equal(t, try.SpanId, step.ParentSpanId)
		assert.Equal(t, continuing(step), <-atTarget)
	}
	assert.Contains(t, l.kafka.Read(l.config.DLQTopic, 1)[0].Headers, kgo.RecordHeader{Key: "traceparent", Value: []byte(continuing(spans[1]))})
}
