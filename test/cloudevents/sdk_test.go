package cloudevents_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/cloudevents/sdk-go/protocol/kafka_sarama/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

type order struct {
	Number int64  `json:"number"`
	Town   string `json:"town"`
}

var (
	placed = order{Number: 1<<53 + 1, Town: "Zürich <Nord>"}
	modes  = map[string]func(context.Context) context.Context{"binary": binding.WithForceBinary, "structured": binding.WithForceStructured}
)

func newEvent(t *testing.T, contentType string, data any) event.Event {
	e := event.New()
	e.SetID("A-1")
	e.SetSource("urn:shop:eu")
	e.SetType("order.placed")
	if data != nil {
		require.NoError(t, e.SetData(contentType, data))
	}
	return e
}

// write returns the record that the SDK would produce.
func write(t *testing.T, mode string, e event.Event) (m adaptertest.Message) {
	var record sarama.ProducerMessage
	require.NoError(t, kafka_sarama.WriteProducerMessage(modes[mode](t.Context()), binding.ToMessage(&e), &record))
	if record.Value != nil {
		var err error
		m.Payload, err = record.Value.Encode()
		require.NoError(t, err)
	}
	for _, h := range record.Headers {
		m.Headers = m.Headers.With(string(h.Key), string(h.Value))
	}
	return m
}

// receiver keeps the latest message and event, and has one step.
type receiver struct {
	*adaptertest.Harness
	message *adapter.Message
	event   *order
}

func newReceiver() *receiver {
	r, router := &receiver{}, &adapter.Router{}
	adapter.On(router, "order.placed", func(ctx context.Context, m *adapter.Message, event *order) error {
		r.message, r.event = m, event
		return m.Step(ctx, "book", "erp", func(context.Context, adapter.Step) error { return nil })
	})
	r.Harness = adaptertest.New(adapter.Config{}, router)
	return r
}

func TestAttributesAndDataNeedNoCode(t *testing.T) {
	e := newEvent(t, event.ApplicationJSON, placed)
	e.SetSubject("Zürich")
	e.SetTime(time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC))
	e.SetExtension("sequence", 12)
	e.SetExtension("urgent", true)
	for mode := range modes {
		r := newReceiver()
		result := r.Deliver(t.Context(), write(t, mode, e))
		require.Equal(t, adaptertest.Completed, result.Outcome, result.Reason)
		assert.Equal(t, "ce~urn%3Ashop%3Aeu~A-1", result.ID, mode)
		assert.Equal(t, &placed, r.event, mode)
		assert.Equal(t, map[string]string{
			"specversion": "1.0", "id": "A-1", "source": "urn:shop:eu", "type": "order.placed", "subject": "Zürich",
			"time": "2026-03-01T09:30:00Z", "datacontenttype": "application/json", "sequence": "12", "urgent": "true",
		}, r.message.CloudEvent.Attributes, mode)
	}
}

func TestDataOfEveryKindArrivesAsItWasSet(t *testing.T) {
	for contentType, data := range map[string]any{
		"application/octet-stream": []byte{0, 255, '"'}, "text/plain": "a \"line\"\n", "application/json": []byte(`{"number":1}`),
		"application/xml": placed,
	} {
		e := newEvent(t, contentType, data)
		for mode := range modes {
			var got []byte
			h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(_ context.Context, m *adapter.Message) error {
				got = m.CloudEvent.Data
				return nil
			}))
			h.Deliver(t.Context(), write(t, mode, e))
			assert.Equal(t, e.Data(), got, "%s %s", mode, contentType)
		}
	}
}

func TestAnEventWithoutDataIsNoTombstone(t *testing.T) {
	for mode := range modes {
		r := newReceiver()
		require.Equal(t, adaptertest.Completed, r.Deliver(t.Context(), write(t, mode, newEvent(t, "", nil))).Outcome, mode)
		assert.Equal(t, &order{}, r.event, mode)
	}
}

func TestOnlySourceAndIDMakeARepeat(t *testing.T) {
	r, e := newReceiver(), newEvent(t, event.ApplicationJSON, placed)
	trail := func(mode string) []string { return r.Deliver(t.Context(), write(t, mode, e)).Trail() }
	require.Equal(t, []string{"book DELIVERED"}, trail("structured"))
	e.SetTime(time.Now())
	e.SetExtension("attempt", 2)
	assert.Equal(t, []string{"book SKIPPED"}, trail("structured"))
	assert.Equal(t, []string{"book SKIPPED"}, trail("binary"))

	long := strings.Repeat("x", 2000)
	for _, other := range [][2]string{{"urn:shop:us", "A-1"}, {"/a~b", "c"}, {"/a", "b~c"}, {"/a", "b%7Ec"}, {"/a", long}, {"/a", long + "y"}} {
		e.SetSource(other[0])
		e.SetID(other[1])
		assert.Equal(t, []string{"book DELIVERED"}, trail("binary"), other[0])
		assert.Equal(t, []string{"book SKIPPED"}, trail("structured"), other[0])
	}
}
