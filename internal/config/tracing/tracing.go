// Package tracing sets up OTLP export from OpenTelemetry's standard variables.
package tracing

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-go/waybill/contract"
)

const flushTimeout = 2 * time.Second

func variable(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// FromEnv returns a nil provider unless an OTLP endpoint or exporter is set.
// flush exports what is left, and ends the provider.
//
// A value that it cannot use gets a warning and is ignored, as OpenTelemetry's specification
// asks. These variables are often set for a whole cluster, and must not stop an integration.
func FromEnv(ctx context.Context, service string, log *slog.Logger) (provider trace.TracerProvider, flush func()) {
	if choice(log, "OTEL_SDK_DISABLED", "true", "false") == "true" || !exportIsWanted(log) {
		return nil, func() {}
	}
	exporter, err := newExporter(ctx, log)
	if err != nil {
		log.Warn("no spans are exported: the OTEL_EXPORTER_OTLP_* variables cannot be used", "error", contract.ErrorText(err.Error()))
		return nil, func() {}
	}
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil { // described has the other entries
		log.Warn("an entry of OTEL_RESOURCE_ATTRIBUTES is not KEY=VALUE, and is ignored")
	}
	exporting := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(described))
	return exporting, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := exporting.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", contract.ErrorText(err.Error()))
		}
	}
}

// exportIsWanted reads the list of exporters. If that names none that is known, an endpoint turns export on.
func exportIsWanted(log *slog.Logger) bool {
	const name = "OTEL_TRACES_EXPORTER"
	var exporters []string
	for entry := range strings.SplitSeq(variable(name), ",") {
		exporters = append(exporters, supported(log, name, strings.TrimSpace(entry), "otlp", "none"))
	}
	endpoint := cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), variable("OTEL_EXPORTER_OTLP_ENDPOINT"))
	return !slices.Contains(exporters, "none") && (slices.Contains(exporters, "otlp") || endpoint != "")
}

func newExporter(ctx context.Context, log *slog.Logger) (sdk.SpanExporter, error) {
	protocols := []string{"http/protobuf", "http/json", "grpc"} // the HTTP exporter tells the first two apart itself
	protocol := choice(log, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", protocols...)
	if protocol == "" {
		protocol = choice(log, "OTEL_EXPORTER_OTLP_PROTOCOL", protocols...)
	}
	if protocol == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

// choice returns a variable's value if it is one of those given, and otherwise "".
func choice(log *slog.Logger, name string, values ...string) string {
	return supported(log, name, variable(name), values...)
}

// supported returns value if it is empty or one of values. Otherwise it warns, and returns "".
func supported(log *slog.Logger, name, value string, values ...string) string {
	if value == "" || slices.Contains(values, value) {
		return value
	}
	log.Warn("a value of "+name+" is not supported, and is ignored", "value", value, "supported", strings.Join(values, ", "))
	return ""
}
