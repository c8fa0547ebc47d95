package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

// returning is a handler that always ends in the same way.
func returning(err error) adapter.HandlerFunc {
	return func(context.Context, *adapter.Message) error { return err }
}

// printOutcome delivers one message.
func printOutcome(h *adaptertest.Harness) {
	result := h.Deliver(context.Background(), adaptertest.Message{ID: "order-1"})
	fmt.Printf("%s at try %d, waits %v: %s\n", result.Outcome, result.Tries, result.Waits, result.Reason)
}

// A plain error is tried again. A permanent one is not, even when it is wrapped.
func ExamplePermanent() {
	unknown := errors.New("unknown customer")
	printOutcome(adaptertest.New(adapter.Config{}, returning(unknown)))
	printOutcome(adaptertest.New(adapter.Config{}, returning(fmt.Errorf("erp: %w", adapter.Permanent(unknown)))))
	// Output:
	// dead_lettered at try 3, waits [1s 1s]: unknown customer
	// dead_lettered at try 1, waits []: erp: unknown customer
}

func ExampleRetryAfter() {
	printOutcome(adaptertest.New(adapter.Config{}, returning(adapter.RetryAfter(time.Hour, errors.New("the books are closed")))))
	// Output: dead_lettered at try 3, waits [1h0m0s 1h0m0s]: the books are closed
}

func ExampleSnooze() {
	printOutcome(adaptertest.New(adapter.Config{}, returning(adapter.Snooze(2*time.Hour))))
	// Output: snoozed at try 0, waits [2h0m0s]: snoozed for 2h0m0s
}

func ExampleDiscard() {
	printOutcome(adaptertest.New(adapter.Config{}, returning(adapter.Discard("a test order"))))
	// Output: discarded at try 1, waits []: a test order
}

// The job is started in a step, so that no redelivery starts it again.
func ExampleHandoff() {
	handler := adapter.HandlerFunc(func(ctx context.Context, m *adapter.Message) error {
		job, err := adapter.StepResult(ctx, m, "start-export", "exporter", func(context.Context, adapter.Step) (string, error) {
			return "export-77", nil
		})
		if err != nil {
			return err
		}
		return adapter.Handoff(adapter.Job{ID: job, Reason: "waiting for " + job, Within: time.Hour})
	})
	printOutcome(adaptertest.New(adapter.Config{}, handler))
	// Output: handed_off at try 1, waits []: waiting for export-77
}

func ExampleRetryPolicy() {
	var router adapter.Router
	router.Add("*", returning(errors.New("no answer"))).Retry = adapter.RetryPolicy{
		MaxTries: 6, Delay: time.Second, Backoff: adapter.Exponential, MaxDelay: 10 * time.Second,
	}
	printOutcome(adaptertest.New(adapter.Config{}, &router))
	// Output: dead_lettered at try 6, waits [1s 2s 4s 8s 10s]: no answer
}

func ExampleWithRetryRule() {
	errLocked := errors.New("the record is locked")
	rule := adapter.WithRetryRule(
		func(err error) bool { return errors.Is(err, errLocked) },
		adapter.RetryPolicy{MaxTries: 4, Delay: time.Minute, Backoff: adapter.Linear},
	)
	printOutcome(adaptertest.New(adapter.Config{}, returning(errLocked), rule))
	printOutcome(adaptertest.New(adapter.Config{}, returning(errors.New("no answer")), rule))
	// Output:
	// dead_lettered at try 4, waits [1m0s 2m0s 3m0s]: the record is locked
	// dead_lettered at try 3, waits [1s 1s]: no answer
}

// The callback's own failure changes nothing.
func ExampleWithDeadLetterCallback() {
	openTicket := func(_ context.Context, m *adapter.Message, failure error) error {
		fmt.Printf("a ticket for %s: %v\n", m.ID, failure)
		return errors.New("the help desk is down")
	}
	handler := returning(adapter.Permanent(errors.New("unknown customer")))
	printOutcome(adaptertest.New(adapter.Config{}, handler, adapter.WithDeadLetterCallback(openTicket)))
	// Output:
	// a ticket for order-1: unknown customer
	// dead_lettered at try 1, waits []: unknown customer
}
