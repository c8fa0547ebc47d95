// Package tracing sets up OTLP export from OpenTelemetry's standard variables.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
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
func FromEnv(ctx context.Context, service string, log *slog.Logger) (provider trace.TracerProvider, flush func(), err error) {
	chosen := variable("OTEL_TRACES_EXPORTER")
	endpoint := cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), variable("OTEL_EXPORTER_OTLP_ENDPOINT"))
	switch {
	case variable("OTEL_SDK_DISABLED") == "true", chosen == "none", chosen == "" && endpoint == "":
		return nil, func() {}, nil
	case chosen != "" && chosen != "otlp":
		return nil, nil, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", chosen)
	}
	var exporter sdk.SpanExporter
	switch protocol := cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), variable("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		exporter, err = otlptracehttp.New(ctx)
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
	if err != nil {
		return nil, nil, err
	}
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporting := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(described))
	return exporting, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := exporting.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", contract.ErrorText(err.Error()))
		}
	}, nil
}
