package adapter_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

const (
	producerTrace = "1f2e3d4c5b6a79880112233445566778"
	producerSpan  = "a1b2c3d4e5f60718"
	traceparent   = "00-" + producerTrace + "-" + producerSpan + "-01"
)

func TestTraceContextPassesThroughWithTracingOff(t *testing.T) {
	var sent http.Header
	post := posting(serve(t, func(_ http.ResponseWriter, r *http.Request) { sent = r.Header }))
	h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		assert.False(t, trace.SpanFromContext(ctx).IsRecording())
		return post(ctx, m)
	}))
	h.Deliver(t.Context(), adaptertest.Message{Headers: contract.Headers{}.With("TraceParent", traceparent).With("tracestate", "shop=1")})
	assert.Equal(t, traceparent, sent.Get("traceparent"))
	assert.Equal(t, "shop=1", sent.Get("tracestate"))

	result := h.Deliver(t.Context(), adaptertest.Message{Headers: contract.Headers{}.With("traceparent", "00-\x00nonsense")})
	assert.Equal(t, adaptertest.Completed, result.Outcome)
	assert.Empty(t, sent.Get("traceparent"))
}
