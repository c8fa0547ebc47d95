package tracing_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/waybill-go/waybill/internal/config/tracing"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

// collector takes OTLP over HTTP and over gRPC.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	exports chan *otlp.ExportTraceServiceRequest
}

func (c *collector) Export(_ context.Context, export *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.exports <- export
	return &otlp.ExportTraceServiceResponse{}, nil
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var export otlp.ExportTraceServiceRequest
	if body, _ := io.ReadAll(r.Body); r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &export) == nil {
		c.exports <- &export
	}
}

func startCollector(t *testing.T) (c *collector, httpURL, grpcURL string) {
	c = &collector{exports: make(chan *otlp.ExportTraceServiceRequest, 10)}
	web := httptest.NewServer(c)
	t.Cleanup(web.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	rpc := grpc.NewServer()
	otlp.RegisterTraceServiceServer(rpc, c)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)
	return c, web.URL, "http://" + listener.Addr().String()
}

// fromEnv takes variables without their OTEL_, and also returns what was logged.
func fromEnv(t *testing.T, variables ...string) (trace.TracerProvider, func(), string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
	var log strings.Builder
	provider, flush := tracing.FromEnv(t.Context(), "orders", slog.New(slog.NewTextHandler(&log, nil)))
	return provider, flush, log.String()
}

func TestExport(t *testing.T) {
	c, httpURL, grpcURL := startCollector(t)
	for name, want := range map[string]struct {
		variables []string
		service   string
	}{
		"http":            {[]string{"EXPORTER_OTLP_ENDPOINT=" + httpURL}, "orders"},
		"traces endpoint": {[]string{"EXPORTER_OTLP_TRACES_ENDPOINT= " + httpURL + "/v1/traces\n", "SERVICE_NAME=shop"}, "shop"},
		"grpc":            {[]string{"EXPORTER_OTLP_ENDPOINT=" + grpcURL, "EXPORTER_OTLP_PROTOCOL=gRPC", "TRACES_EXPORTER=OTLP"}, "orders"},
	} {
		t.Run(name, func(t *testing.T) {
			provider, flush, log := fromEnv(t, append(want.variables, "BSP_SCHEDULE_DELAY=10")...)
			assert.Empty(t, log)
			defer flush()
			_, span := provider.Tracer("test").Start(t.Context(), name)
			span.End()

			testenv.Eventually(t, "an export", func() bool { return len(c.exports) > 0 })
			resource := (<-c.exports).ResourceSpans[0]
			assert.Equal(t, name, resource.ScopeSpans[0].Spans[0].Name)
			assert.Equal(t, "service.name", resource.Resource.Attributes[0].Key)
			assert.Equal(t, want.service, resource.Resource.Attributes[0].Value.GetStringValue())
		})
	}
}

func TestExportAsJSON(t *testing.T) {
	types := make(chan string, 1)
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { types <- r.Header.Get("Content-Type") }))
	defer web.Close()
	provider, flush, log := fromEnv(t, "EXPORTER_OTLP_ENDPOINT="+web.URL, "EXPORTER_OTLP_PROTOCOL=http/json", "BSP_SCHEDULE_DELAY=10")
	defer flush()
	assert.Empty(t, log)
	_, span := provider.Tracer("test").Start(t.Context(), "span")
	span.End()
	assert.Equal(t, "application/json", <-types)
}

func TestOff(t *testing.T) {
	_, url, _ := startCollector(t)
	for _, variables := range [][]string{
		{"EXPORTER_OTLP_ENDPOINT= "}, {"SDK_DISABLED=True"}, {"TRACES_EXPORTER=none"}, {"TRACES_EXPORTER=console", "EXPORTER_OTLP_ENDPOINT="},
	} {
		t.Run(variables[0], func(t *testing.T) {
			provider, _, _ := fromEnv(t, append([]string{"EXPORTER_OTLP_ENDPOINT=" + url}, variables...)...)
			assert.Nil(t, provider)
		})
	}
}

func TestAValueThatCannotBeUsedGetsAWarningAndSpansStillArrive(t *testing.T) {
	c, url, _ := startCollector(t)
	for _, variable := range []string{
		"TRACES_EXPORTER=otlp,console", "TRACES_EXPORTER=Console, OTLP,", "TRACES_EXPORTER=zipkin", "SDK_DISABLED=maybe",
		"EXPORTER_OTLP_PROTOCOL=thrift", "EXPORTER_OTLP_TRACES_PROTOCOL=http",
		"RESOURCE_ATTRIBUTES=team=shop,", "RESOURCE_ATTRIBUTES=oops,team=shop",
	} {
		t.Run(variable, func(t *testing.T) {
			provider, flush, log := fromEnv(t, "EXPORTER_OTLP_ENDPOINT="+url, "RESOURCE_ATTRIBUTES=team=shop", "BSP_SCHEDULE_DELAY=10", variable)
			defer flush()
			name, _, _ := strings.Cut(variable, "=")
			assert.Regexp(t, "^[^\n]*level=WARN[^\n]*OTEL_"+name+"[^\n]*\n$", log)
			_, span := provider.Tracer("test").Start(t.Context(), "span")
			span.End()

			testenv.Eventually(t, "an export", func() bool { return len(c.exports) > 0 })
			described := map[string]string{}
			for _, a := range (<-c.exports).ResourceSpans[0].Resource.Attributes {
				described[a.Key] = a.Value.GetStringValue()
			}
			assert.Subset(t, described, map[string]string{"service.name": "orders", "team": "shop"})
		})
	}
}
