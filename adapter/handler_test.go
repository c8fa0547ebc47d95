package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

var errDown = errors.New("the target is down")

// run delivers one message under the default settings.
func run(t *testing.T, handler adapter.HandlerFunc, opts ...adapter.Option) adaptertest.Result {
	return adaptertest.New(adapter.Config{}, handler, opts...).Deliver(t.Context(), adaptertest.Message{ID: "m-1", Payload: []byte("abc")})
}

func succeed(context.Context, adapter.Step) error { return nil }

func TestHowAHandlerCanEnd(t *testing.T) {
	for name, c := range map[string]struct {
		handler adapter.HandlerFunc
		outcome adaptertest.Outcome
		tries   int
	}{
		"nil marked permanent":   {returning(adapter.Permanent(nil)), adaptertest.Completed, 1},
		"nil with a wait":        {returning(adapter.RetryAfter(time.Hour, nil)), adaptertest.Completed, 1},
		"wrapped discard":        {returning(fmt.Errorf("filter: %w", adapter.Discard("test"))), adaptertest.Discarded, 1},
		"discard with a failure": {returning(errors.Join(adapter.Discard("test"), errDown)), adaptertest.DeadLettered, 3},
		"handoff with a failure": {returning(errors.Join(errDown, adapter.Handoff(adapter.Job{}))), adaptertest.DeadLettered, 3},
		"its own cancellation":   {returning(context.Canceled), adaptertest.DeadLettered, 3},
		"panic":                  {func(context.Context, *adapter.Message) error { panic("bug") }, adaptertest.DeadLettered, 3},
		"Goexit":                 {func(context.Context, *adapter.Message) error { runtime.Goexit(); return nil }, adaptertest.DeadLettered, 3},
	} {
		result := run(t, c.handler)
		assert.Equal(t, c.outcome, result.Outcome, name)
		assert.Equal(t, c.tries, result.Tries, name)
	}
}

func TestEachTryHasItsOwnCopyOfTheMessage(t *testing.T) {
	var seen []string
	run(t, func(_ context.Context, m *adapter.Message) error {
		seen = append(seen, fmt.Sprint(m.ID, " ", m.Try, " ", string(m.Payload)))
		m.ID, m.Payload[0] = "changed", 'X'
		return errDown
	})
	assert.Equal(t, []string{"m-1 1 abc", "m-1 2 abc", "m-1 3 abc"}, seen)
}

func TestMisusedStepFailsTheMessageEvenIfItsErrorIsDropped(t *testing.T) {
	for cause, ids := range map[string][]string{
		"used twice": {"erp", "erp"}, "blank id": {" "}, "at most 1024 bytes": {strings.Repeat("x", 1025)},
	} {
		result := run(t, func(ctx context.Context, m *adapter.Message) error {
			for _, id := range ids {
				_ = m.Step(ctx, id, "target", succeed)
			}
			return nil
		})
		assert.Equal(t, adaptertest.DeadLettered, result.Outcome)
		assert.Contains(t, result.Reason, cause)
	}
}

func TestStepsMayRunConcurrently(t *testing.T) {
	result := run(t, func(ctx context.Context, m *adapter.Message) error {
		var steps errgroup.Group
		for i := range 50 {
			steps.Go(func() error { return m.Step(ctx, fmt.Sprint("line-", i), "target", succeed) })
		}
		return steps.Wait()
	})
	require.NoError(t, result.Err)
	assert.Len(t, result.Steps, 50)
}

func TestStepResultIsLimitedTo4KiB(t *testing.T) {
	ofSize := func(size int) adaptertest.Result {
		return run(t, func(ctx context.Context, m *adapter.Message) error {
			_, err := adapter.StepResult(ctx, m, "erp", "target", func(context.Context, adapter.Step) (string, error) {
				return strings.Repeat("x", size-len(`""`)), nil
			})
			return err
		})
	}
	assert.NoError(t, ofSize(4096).Err)
	tooLarge := ofSize(4097)
	assert.Contains(t, tooLarge.Reason, "over the 4096-byte limit")
	assert.Equal(t, []string{"erp DELIVERED"}, tooLarge.Trail(), "the call was made, and must not be repeated")
}

func TestJitterAddsAtMostItsShareAndWaitsNeverOverflow(t *testing.T) {
	waits := func(config adapter.Config) []time.Duration {
		config.MaxTries = 1200
		return adaptertest.New(config, returning(errDown)).Deliver(t.Context(), adaptertest.Message{}).Waits
	}
	jittered := waits(adapter.Config{RetryJitter: 0.5})
	for _, wait := range jittered {
		require.InDelta(t, 1.25, wait.Seconds(), 0.25)
	}
	assert.NotEqual(t, jittered[:10], jittered[10:20])
	assert.IsNonDecreasing(t, waits(adapter.Config{RetryBackoff: adapter.Exponential}))
}

func TestPanicsAroundTheHandlerChangeNothing(t *testing.T) {
	var told []adapter.EventKind
	result := run(t, returning(errDown),
		adapter.WithObserver(func(adapter.Event) { panic("observer") }),
		adapter.WithObserver(func(e adapter.Event) { told = append(told, e.Kind) }),
		adapter.WithRetryRule(func(error) bool { panic("rule") }, adapter.RetryPolicy{MaxTries: 9}),
		adapter.WithDeadLetterCallback(func(context.Context, *adapter.Message, error) error { panic("callback") }))
	assert.Equal(t, 3, result.Tries)
	assert.ErrorIs(t, result.Err, errDown)
	assert.Contains(t, told, adapter.EventDeadLettered)
}

func TestLoggerNamesTheMessage(t *testing.T) {
	var log strings.Builder
	run(t, func(_ context.Context, m *adapter.Message) error {
		m.Logger().Info("booked")
		return nil
	}, adapter.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	assert.Contains(t, log.String(), "msg=booked message_id=m-1 attempt=1")
}
