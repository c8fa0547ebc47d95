package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

type (
	textBatch = adapter.Batch[string]
	textItem  = adapter.Item[string]
)

// texts makes messages whose id and event are the text, and whose key is its first letter.
func texts(all ...string) (messages []adaptertest.Message) {
	for _, text := range all {
		messages = append(messages, adaptertest.Message{ID: text, Key: text[:1], Payload: []byte(`"` + text + `"`)})
	}
	return messages
}

func joined(items []textItem) string {
	var events []string
	for _, item := range items {
		events = append(events, item.Event)
	}
	return strings.Join(events, " ")
}

func batching(config adapter.Config, handle func(context.Context, *textBatch) error, opts ...adapter.Option) *adaptertest.Harness {
	var router adapter.Router
	adapter.OnBatch(&router, "*", handle)
	return adaptertest.New(config, &router, opts...)
}

func triesOf(results []adaptertest.Result) (tries []int) {
	for _, result := range results {
		tries = append(tries, result.Tries)
	}
	return tries
}

func TestAnItemThatKeepsItsKeyHasTheLaterOnesSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		onFailure string
		outcome   error
		calls     []string
	}{
		"a retry":           {outcome: errors.New("busy"), calls: []string{"a1 a2 b1 a3", "a2 a3"}},
		"a snooze":          {outcome: adapter.Snooze(time.Hour), calls: []string{"a1 a2 b1 a3", "a3"}},
		"a handoff":         {outcome: adapter.Handoff(adapter.Job{}), calls: []string{"a1 a2 b1 a3", "a3"}},
		"a held key":        {onFailure: "hold-key", outcome: adapter.Permanent(errors.New("no")), calls: []string{"a1 a2 b1 a3", "a3"}},
		"not a dead letter": {outcome: adapter.Permanent(errors.New("no")), calls: []string{"a1 a2 b1 a3"}},
		"not a discard":     {outcome: adapter.Discard("stale"), calls: []string{"a1 a2 b1 a3"}},
	} {
		t.Run(name, func(t *testing.T) {
			var first, second []string
			h := batching(adapter.Config{OnFailure: c.onFailure}, func(ctx context.Context, b *textBatch) error {
				err := b.Step(ctx, "first", "erp", func(_ context.Context, _ adapter.Step, items []textItem) error {
					first = append(first, joined(items))
					return nil
				})
				return errors.Join(err, b.Step(ctx, "second", "crm", func(_ context.Context, _ adapter.Step, items []textItem) error {
					second = append(second, joined(items))
					if len(second) == 1 {
						items[1].Fail(c.outcome)
					}
					return nil
				}))
			})
			results := h.DeliverAll(t.Context(), texts("a1", "a2", "b1", "a3")...)
			assert.Equal(t, []string{"a1 a2 b1 a3"}, first, "a recorded step does not run again")
			assert.Equal(t, c.calls, second)
			assert.Equal(t, adaptertest.Completed, results[3].Outcome)
			assert.Equal(t, 1, results[3].Tries)
		})
	}
}

func TestNoStepStartsForAnItemThatHasToWait(t *testing.T) {
	var sent []string
	h := batching(adapter.Config{}, func(ctx context.Context, b *textBatch) error {
		for _, item := range b.Items {
			item.Fail(item.Step(ctx, "erp", "erp", func(context.Context, adapter.Step) error {
				sent = append(sent, item.Event)
				return nil
			}))
		}
		return nil
	})
	h.FailStep("erp", errors.New("busy"))
	results := h.DeliverAll(t.Context(), texts("a1", "a2", "b1")...)
	assert.Equal(t, []string{"b1", "a1", "a2"}, sent)
	assert.Equal(t, []int{2, 1, 1}, triesOf(results))
}

func TestTheItemThatFailsItsBatchIsFound(t *testing.T) {
	for name, fail := range map[string]func() error{
		"an error":     func() error { return errors.New("no") },
		"a panic":      func() error { panic("no") },
		"Goexit":       func() error { runtime.Goexit(); return nil },
		"a typed nil":  func() error { return (*adapter.StatusError)(nil) },
		"a final word": func() error { return adapter.Permanent(errors.New("no")) },
	} {
		t.Run(name, func(t *testing.T) {
			var taken []string
			h := batching(adapter.Config{MaxTries: 1}, func(_ context.Context, b *textBatch) error {
				if strings.Contains(joined(b.Items), "a4") {
					return fail()
				}
				taken = append(taken, joined(b.Items))
				return nil
			})
			results := h.DeliverAll(t.Context(), texts("a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8")...)
			assert.Equal(t, []string{"a1 a2", "a3", "a5 a6 a7 a8"}, taken)
			assert.Equal(t, slices.Repeat([]int{1}, 8), triesOf(results))
			assert.Equal(t, adaptertest.DeadLettered, results[3].Outcome)
		})
	}
}

func TestMiddlewareSeesEachItemAndItsOutcome(t *testing.T) {
	type contextKey struct{}
	outcomes := map[string]error{}
	middleware := func(next adapter.Handler) adapter.Handler {
		return adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
			switch m.ID {
			case "kept-out":
				return adapter.Discard("a test order")
			case "panics":
				panic("in middleware")
			}
			outcomes[m.ID] = next.Handle(context.WithValue(ctx, contextKey{}, "given"), m)
			return outcomes[m.ID]
		})
	}
	refusal := adapter.Permanent(errors.New("no"))
	var calls []string
	h := batching(adapter.Config{MaxTries: 1}, func(ctx context.Context, b *textBatch) error {
		assert.Equal(t, "given", ctx.Value(contextKey{}))
		calls = append(calls, joined(b.Items))
		b.Items[1].Fail(refusal)
		return nil
	}, adapter.WithMiddleware(middleware))
	messages := texts("a1", "kept-out", "garbled", "panics", "b1", "c1")
	messages[2].Payload = []byte("{")
	var got []adaptertest.Outcome
	for _, result := range h.DeliverAll(t.Context(), messages...) {
		got = append(got, result.Outcome)
	}
	assert.Equal(t, []string{"a1 b1 c1"}, calls)
	assert.Equal(t, []adaptertest.Outcome{
		adaptertest.Completed, adaptertest.Discarded, adaptertest.DeadLettered, adaptertest.DeadLettered,
		adaptertest.DeadLettered, adaptertest.Completed,
	}, got)
	assert.NoError(t, outcomes["a1"])
	assert.Equal(t, refusal, outcomes["b1"])
	assert.ErrorContains(t, outcomes["garbled"], "not valid JSON")
}

func TestMiddlewareCannotCompleteAnItemThatWasNotHandled(t *testing.T) {
	swallow := func(next adapter.Handler) adapter.Handler {
		return adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
			_ = next.Handle(ctx, m)
			return nil
		})
	}
	var taken []string
	h := batching(adapter.Config{}, func(_ context.Context, b *textBatch) error {
		if b.Items[0].Event == "a1" {
			return errors.New("no")
		}
		taken = append(taken, joined(b.Items))
		return nil
	}, adapter.WithMiddleware(swallow))
	h.DeliverAll(t.Context(), texts("a1", "b1")...)
	assert.Equal(t, []string{"b1"}, taken)
}

func TestATombstonesHandlerKeepsItsPlaceAmongBatches(t *testing.T) {
	var calls []string
	router := adapter.Router{Tombstone: func(context.Context, *adapter.Message) error {
		calls = append(calls, "delete")
		return nil
	}}
	adapter.OnBatch(&router, "*", func(_ context.Context, b *textBatch) error {
		calls = append(calls, joined(b.Items))
		return nil
	})
	messages := texts("a1", "a2", "a3", "a4")
	messages[2].Payload = nil
	adaptertest.New(adapter.Config{}, &router).DeliverAll(t.Context(), messages...)
	assert.Equal(t, []string{"a1 a2", "delete", "a4"}, calls)
}

func TestABatchIsOneHTTPCallWhoseKeyFollowsItsItems(t *testing.T) {
	var bodies, keys []string
	statuses := []int{http.StatusTooManyRequests, http.StatusOK, http.StatusOK}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.Equal(t, "application/json", r.Header.Get("Content-Type"))
		assert.Empty(t, r.Header.Get(contract.HeaderMessageID))
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(statuses[len(keys)])
		bodies, keys = append(bodies, string(body)), append(keys, r.Header.Get("Idempotency-Key"))
	})
	h := batching(adapter.Config{}, func(ctx context.Context, b *textBatch) error { return b.PostJSON(ctx, "bulk", url) })
	results := h.DeliverAll(t.Context(), texts("a1", "b1", "a2")...)
	assert.Equal(t, []time.Duration{7 * time.Second}, results[0].Waits)
	assert.Equal(t, []string{"bulk DELIVERED"}, results[2].Trail())

	results = h.DeliverAll(t.Context(), texts("a1", "c1")...)
	assert.Equal(t, []string{"bulk SKIPPED"}, results[0].Trail())
	assert.Equal(t, []string{`["a1","b1","a2"]`, `["a1","b1","a2"]`, `["c1"]`}, bodies)
	assert.Equal(t, keys[0], keys[1])
	assert.NotEqual(t, keys[0], keys[2])
}

func TestAnItemThatAnAnswerFailedGoesUnderANewKey(t *testing.T) {
	var keys, itemKeys []string
	h := batching(adapter.Config{}, func(ctx context.Context, b *textBatch) error {
		return b.Step(ctx, "bulk", "search", func(_ context.Context, s adapter.Step, items []textItem) error {
			keys, itemKeys = append(keys, s.IdempotencyKey), append(itemKeys, items[0].IdempotencyKey)
			switch len(keys) {
			case 1:
				return errors.New("the answer was lost")
			case 2:
				items[0].Fail(errors.New("rejected"))
			}
			return nil
		})
	})
	result := h.Deliver(t.Context(), texts("a1")[0])
	assert.Equal(t, []string{"bulk FAILED", "bulk FAILED", "bulk DELIVERED"}, result.Trail())
	assert.Equal(t, keys[0], keys[1])
	assert.NotEqual(t, keys[1], keys[2])
	assert.Equal(t, slices.Repeat([]string{"a1:bulk"}, 3), itemKeys)
}

func TestAnAnswerAboutSeveralItemsIsKeptForNone(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.Copy(w, r.Body)
	})
	h := batching(adapter.Config{KeepErrorBodies: true}, func(ctx context.Context, b *textBatch) error {
		return b.Step(ctx, "bulk", url, func(ctx context.Context, s adapter.Step, items []textItem) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(joined(items)))
			require.NoError(t, err)
			_, err = s.Do(request) //nolint:bodyclose // there is none
			items[0].Fail(err)
			return err
		})
	})
	results := h.DeliverAll(t.Context(), texts("a1", "b1")...)
	assert.Empty(t, results[0].ErrorBodies)
	assert.Equal(t, map[string]string{"bulk": "b1"}, results[1].ErrorBodies)
}

func TestABatchsSpanLinksToTheTracesOfItsItems(t *testing.T) {
	var sent string
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { sent = r.Header.Get("traceparent") })
	spans := tracetest.NewSpanRecorder()
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(ctx context.Context, b *adapter.Batch[json.RawMessage]) error {
		return b.PostJSON(ctx, "bulk", url)
	})
	h := adaptertest.New(adapter.Config{}, &router, adapter.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	messages := texts("a1", "b1")
	messages[1].Headers = contract.Headers{}.With("traceparent", traceparent)
	h.DeliverAll(t.Context(), messages...)

	require.Len(t, spans.Ended(), 2)
	step, process := spans.Ended()[0], spans.Ended()[1]
	require.Len(t, process.Links(), 1)
	assert.Equal(t, producerTrace, process.Links()[0].SpanContext.TraceID().String())
	assert.Equal(t, process.SpanContext(), step.Parent())
	assert.Contains(t, sent, step.SpanContext().SpanID().String())
}

func TestBadBatchLimitsAreRefused(t *testing.T) {
	for problem, limits := range map[string]adapter.BatchLimits{
		"no negative batch limit": {Bytes: -1},
		"at most 10000 items":     {Items: 10_001},
		"wait for at most 10s":    {Wait: time.Minute},
	} {
		var router adapter.Router
		adapter.OnBatch(&router, "*", func(context.Context, *textBatch) error { return nil }).Batch = limits
		_, err := adapter.New(adapter.Config{}, &router)
		assert.ErrorContains(t, err, problem)
	}
	var router adapter.Router
	adapter.On(&router, "*", func(context.Context, *adapter.Message, string) error { return nil }).Batch.Items = 5
	_, err := adapter.New(adapter.Config{}, &router)
	assert.ErrorContains(t, err, "use OnBatch")
}

func TestAWrappedRouterCannotBatch(t *testing.T) {
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(context.Context, *textBatch) error { return nil })
	result := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(router.Handle)).Deliver(t.Context(), texts("a1")[0])
	assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
	assert.Contains(t, result.Reason, "give the Router itself")
}

func TestAnItemWaitsForAHandlerThatAnothersMiddlewareHasLeftRunning(t *testing.T) {
	for name, fail := range map[string]func() error{
		"an error": func() error { return errors.New("no") },
		"Goexit":   func() error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				impatient := func(next adapter.Handler) adapter.Handler {
					return adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
						if m.ID != "impatient" {
							return next.Handle(ctx, m)
						}
						answer := make(chan error, 1)
						go func() { answer <- next.Handle(ctx, m) }()
						select {
						case err := <-answer:
							return err
						case <-time.After(time.Second):
							return errors.New("too slow")
						}
					})
				}
				h := batching(adapter.Config{MaxTries: 1}, func(context.Context, *textBatch) error {
					time.Sleep(2 * time.Second)
					return fail()
				}, adapter.WithMiddleware(impatient))
				results := h.DeliverAll(t.Context(), texts("a1", "impatient")...)
				time.Sleep(time.Minute) // for the handler that was left running
				assert.Equal(t, adaptertest.DeadLettered, results[0].Outcome)
			})
		})
	}
}
