package delivery

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/waybill-go/waybill/contract"
)

// headerCarrier reads and writes W3C trace context in record headers.
type headerCarrier struct{ headers contract.Headers }

func (c *headerCarrier) Get(name string) string { return c.headers.Text(name) }
func (c *headerCarrier) Set(name, value string) {
	c.headers = c.headers.Without(name).With(name, value)
}
func (c *headerCarrier) Keys() []string { return nil } // trace context is read by name

// startTrySpan puts the producer's trace context into ctx, so that steps pass it
// on even with tracing off. The span is nil then.
func (d *Delivery) startTrySpan(ctx context.Context) (context.Context, trace.Span) {
	if d.Record.Headers.Get("traceparent") != nil {
		ctx = propagation.TraceContext{}.Extract(ctx, &headerCarrier{d.Record.Headers})
	}
	if d.plan.tracer == nil {
		return ctx, nil
	}
	ctx, span := d.plan.tracer.Start(ctx, "process "+d.Record.Topic, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(
			attribute.String("messaging.system", "kafka"),
			attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.destination.name", d.Record.Topic),
			attribute.String("messaging.message.id", d.Envelope.MessageID),
			attribute.Int64("messaging.kafka.offset", d.Record.Offset),
			attribute.String("waybill.event_type", d.EventType),
			attribute.Int("waybill.attempt", int(d.Envelope.Attempt)),
			attribute.Int("waybill.try", d.TriesUsed+1),
		))
	d.span = span.SpanContext()
	return ctx, span
}

func (d *Delivery) startStepSpan(ctx context.Context, c *Call) (context.Context, trace.Span) {
	if d.plan.tracer == nil {
		return ctx, nil
	}
	return d.plan.tracer.Start(ctx, "step", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("waybill.step", c.ID),
		attribute.String("waybill.endpoint", contract.MaskEndpoint(c.Endpoint)),
	))
}

// endSpan gives a failure its masked text only.
func endSpan(span trace.Span, failure error, text string) {
	if span == nil {
		return
	}
	if failure != nil {
		if signalIn(failure).Kind.isFailure() {
			span.SetStatus(codes.Error, text)
		}
	}
	span.End()
}

// withTrace returns headers that continue the span, if there is one.
func withTrace(headers contract.Headers, span trace.SpanContext) contract.Headers {
	carrier := headerCarrier{headers}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), span), &carrier)
	return carrier.headers
}
