package adaptertest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

// bookAndMail has two steps that succeed.
var bookAndMail = adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
	call := func(context.Context, adapter.Step) error { return nil }
	if err := m.Step(ctx, "book", "erp", call); err != nil {
		return err
	}
	return m.Step(ctx, "mail", "mailer", call)
})

// Deliver, fail a step, resend, assert.
func Example() {
	h := adaptertest.New(adapter.Config{}, bookAndMail)
	h.FailStep("mail", adapter.Permanent(errors.New("no such mailbox")))

	first := h.Deliver(context.Background(), adaptertest.Message{Payload: []byte(`{}`)})
	fmt.Printf("%s %q: %s\n", first.Outcome, first.Trail(), first.Reason)
	second := h.Resend(context.Background(), first.ID)
	fmt.Printf("%s %q at attempt %d\n", second.Outcome, second.Trail(), second.Attempt)
	// Output:
	// dead_lettered ["book DELIVERED" "mail FAILED"]: step mail: no such mailbox
	// completed ["book SKIPPED" "mail DELIVERED"] at attempt 2
}

func TestRedeliveryFollowsTheSettings(t *testing.T) {
	again := func(config adapter.Config) adaptertest.Result {
		h := adaptertest.New(config, bookAndMail)
		h.Deliver(t.Context(), adaptertest.Message{ID: "m-1"})
		return h.Deliver(t.Context(), adaptertest.Message{ID: "m-1"})
	}
	assert.Equal(t, []string{"book SKIPPED", "mail SKIPPED"}, again(adapter.Config{}).Trail())
	assert.Equal(t, []string{"book DELIVERED", "mail DELIVERED"}, again(adapter.Config{StepStore: "noop"}).Trail())
	assert.Equal(t, adaptertest.Duplicate, again(adapter.Config{Duplicates: "skip"}).Outcome)
}

func TestRedoHappensOnceInAnAttempt(t *testing.T) {
	h := adaptertest.New(adapter.Config{}, bookAndMail)
	id := h.Deliver(t.Context(), adaptertest.Message{}).ID
	h.FailStep("mail", errors.New("busy"))
	assert.Equal(t, []string{"book DELIVERED", "mail FAILED", "book SKIPPED", "mail DELIVERED"},
		h.Resend(t.Context(), id, "book", "mail").Trail())
}

func TestResendKeepsTheRecord(t *testing.T) {
	var last *adapter.Message
	h := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(_ context.Context, m *adapter.Message) error {
		last = m
		return nil
	}))
	headers := contract.Headers{}.With("region", "north").With("authorization", "private")
	first := h.Deliver(t.Context(), adaptertest.Message{Type: "placed", Key: "k", Payload: []byte("p"), Headers: headers})
	h.Resend(t.Context(), first.ID)
	assert.Equal(t, []string{first.ID, "placed", "k", "p", "north", "private"},
		[]string{last.ID, last.Type, string(last.Key), string(last.Payload), last.Headers.Text("region"), last.Headers.Text("authorization")})
	assert.NotEqual(t, first.ID, h.Deliver(t.Context(), adaptertest.Message{}).ID)
}

func TestEndedContextInterruptsTheDelivery(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result := adaptertest.New(adapter.Config{}, bookAndMail).Deliver(ctx, adaptertest.Message{})
	assert.Equal(t, adaptertest.Interrupted, result.Outcome)
	assert.Zero(t, result.Tries)
}

func TestMisuseOfTheHarnessPanics(t *testing.T) {
	assert.Panics(t, func() { adaptertest.New(adapter.Config{Ordering: "random"}, bookAndMail) })
	assert.Panics(t, func() { adaptertest.New(adapter.Config{}, bookAndMail).Resend(t.Context(), "unknown") })
}

func TestAnotherPayloadUnderAnIDIsAConflict(t *testing.T) {
	h := adaptertest.New(adapter.Config{}, bookAndMail)
	h.Deliver(t.Context(), adaptertest.Message{ID: "7", Payload: []byte("insert")})
	conflict := h.Deliver(t.Context(), adaptertest.Message{ID: "7", Payload: []byte("update")})
	assert.Equal(t, adaptertest.DeadLettered, conflict.Outcome)
	assert.Contains(t, conflict.Reason, `message "7" came earlier`)
	assert.Equal(t, []string{"book DELIVERED", "mail DELIVERED"}, h.Resend(t.Context(), conflict.ID).Trail())
	assert.Equal(t, []string{"book SKIPPED", "mail SKIPPED"}, h.Deliver(t.Context(), adaptertest.Message{ID: "7", Payload: []byte("insert")}).Trail())
}
