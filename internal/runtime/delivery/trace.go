package delivery

import (
	"cmp"
	"context"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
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
	ctx, span := d.plan.tracer.Start(ctx, "process "+d.Record.Topic,
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(d.tryAttributes()...))
	d.span = span.SpanContext()
	return ctx, span
}

// startBatchSpan links to the traces of the items, since a span has only one parent. An item
// that is alone continues its trace.
func startBatchSpan(ctx context.Context, items []*Item) (context.Context, trace.Span) {
	first := items[0]
	switch {
	case len(items) == 1:
		return first.startTrySpan(ctx)
	case first.plan.tracer == nil:
		return ctx, nil
	}
	var links []trace.Link
	name := "process " + first.Record.Topic
	for _, item := range items {
		link := trace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), &headerCarrier{item.Record.Headers}),
			semconv.MessagingMessageID(item.Envelope.MessageID))
		if link.SpanContext.IsValid() {
			links = append(links, link)
		}
		if item.Record.Topic != first.Record.Topic {
			name = "process"
		}
	}
	return first.plan.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...), trace.WithAttributes(
		attribute.String("messaging.system", "kafka"),
		semconv.MessagingOperationName("process"),
		semconv.MessagingOperationTypeProcess,
		semconv.MessagingConsumerGroupName(first.plan.Group),
		semconv.MessagingBatchMessageCount(len(items)),
	))
}

func endBatchSpan(span trace.Span, b *batch) {
	if first := b.items[0]; len(b.items) == 1 {
		endSpan(span, first.Result.Err, first.Result.Text)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	endSpan(span, b.failure, b.failureText)
}

// tryAttributes follows OpenTelemetry's conventions for Kafka. The key is left out, since it can be personal data.
func (d *Delivery) tryAttributes() []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		attribute.String("messaging.system", "kafka"),
		semconv.MessagingOperationName("process"),
		semconv.MessagingOperationTypeProcess,
		semconv.MessagingDestinationName(d.Record.Topic),
		semconv.MessagingDestinationPartitionID(strconv.Itoa(int(d.Record.Partition))),
		semconv.MessagingConsumerGroupName(d.plan.Group),
		semconv.MessagingMessageID(d.Envelope.MessageID),
		attribute.String("waybill.event_type", d.EventType),
		attribute.Int("waybill.attempt", int(d.Envelope.Attempt)),
		attribute.Int("waybill.try", d.TriesUsed+1),
	}
	if d.Record.Offset >= 0 { // a resend through the journal may have none
		attributes = append(attributes, attribute.Int64("messaging.kafka.offset", d.Record.Offset))
	}
	if d.Record.Value == nil {
		attributes = append(attributes, attribute.Bool("messaging.kafka.message.tombstone", true))
	}
	return attributes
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

// endSpan gives a failure its type and its masked text only.
func endSpan(span trace.Span, failure error, text string) {
	if span == nil {
		return
	}
	if failure != nil {
		if signal := signalIn(failure); signal.Kind.isFailure() {
			span.SetStatus(codes.Error, text)
			span.SetAttributes(semconv.ErrorType(cmp.Or(signal.Err, failure))) // the handler's type, not our wrapper's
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
