package brake

import (
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
)

type throttle struct {
	on     atomic.Bool
	probes atomic.Int64
}

func (t *throttle) Throttle(on bool) { t.on.Store(on) }
func (t *throttle) Probe()           { t.probes.Add(1) }

func withBrake(t *testing.T, test func(t *testing.T, b *Brake, scheduler *throttle)) {
	synctest.Test(t, func(t *testing.T) {
		scheduler := &throttle{}
		b := New(time.Hour, scheduler, slog.New(slog.DiscardHandler))
		defer b.Stop()
		test(t, b, scheduler)
	})
}

// try is a first try on that key, which called a step.
func try(key int, kind delivery.Kind) Try {
	id := "m" + strconv.Itoa(key)
	return Try{
		Result: delivery.Result{
			Verdict: delivery.Verdict{Kind: kind, Text: id + " failed"},
			Called:  true, UsedSteps: true, Delivered: kind == delivery.Completed,
		},
		MessageID: id, Key: uuid.UUID{1, byte(key)}, First: true, Started: time.Now(),
	}
}

func engage(t *testing.T, b *Brake) {
	for key := range keysToEngage {
		require.Equal(t, key == keysToEngage-1, b.Observe(try(key, delivery.Retry)), "key %d is excused", key)
	}
	require.True(t, b.Engaged())
}

func TestOnlyFirstTriesOfManyKeysEngageIt(t *testing.T) {
	withBrake(t, func(t *testing.T, b *Brake, scheduler *throttle) {
		for _, harmless := range []func(i int) Try{
			func(i int) Try { return try(i, delivery.DeadLettered) },
			func(i int) Try { retry := try(i, delivery.Retry); retry.First = false; return retry },
			func(i int) Try { delayed := try(i, delivery.Retry); delayed.Delayed = true; return delayed },
			func(i int) Try { return try(i%(keysToEngage-1), delivery.Retry) },
		} {
			for i := range 100 {
				require.False(t, b.Observe(harmless(i)))
			}
		}
		assert.False(t, scheduler.on.Load())
		assert.True(t, b.Observe(try(200, delivery.Retry)))
		assert.True(t, scheduler.on.Load())
	})
}

func TestProbesSpreadOutToOneASecond(t *testing.T) {
	withBrake(t, func(t *testing.T, b *Brake, scheduler *throttle) {
		probesIn := func(period time.Duration) int64 {
			before := scheduler.probes.Load()
			time.Sleep(period)
			synctest.Wait()
			return scheduler.probes.Load() - before
		}
		engage(t, b)
		assert.EqualValues(t, 1, probesIn(firstProbeGap))
		probesIn(time.Minute)
		assert.EqualValues(t, 60, probesIn(time.Minute))
		b.Observe(try(0, delivery.Completed))
		assert.Zero(t, probesIn(time.Minute))
	})
}

func TestFailedProbesAreExcusedOnlyForItsPatience(t *testing.T) {
	withBrake(t, func(t *testing.T, b *Brake, _ *throttle) {
		since := time.Now()
		engage(t, b)
		time.Sleep(time.Hour - time.Second)
		assert.True(t, b.Observe(try(1, delivery.Retry)))
		time.Sleep(time.Second)
		assert.False(t, b.Observe(try(2, delivery.Retry)))
		assert.Equal(t, State{Since: since, Cause: "m2 failed", MessageID: "m2"}, b.State())
	})
}

func TestOnlyANewCallThatReachesTheTargetReleasesIt(t *testing.T) {
	withBrake(t, func(t *testing.T, b *Brake, scheduler *throttle) {
		startedBefore := try(50, delivery.Completed)
		engage(t, b)
		time.Sleep(time.Millisecond)
		allSkipped, noSteps := try(51, delivery.Completed), try(52, delivery.Completed)
		allSkipped.Result = delivery.Result{Verdict: allSkipped.Verdict, UsedSteps: true}
		noSteps.Result = delivery.Result{Verdict: noSteps.Verdict}
		for _, proofless := range []Try{startedBefore, allSkipped, noSteps} {
			b.Observe(proofless)
			require.True(t, b.Engaged(), proofless.MessageID)
		}
		assert.EqualValues(t, 2, scheduler.probes.Load(), "a probe that made no call is replaced at once")

		b.Observe(try(53, delivery.Completed))
		assert.False(t, scheduler.on.Load())
		assert.Zero(t, b.State())
		assert.False(t, b.Observe(try(0, delivery.Retry)), "the failures from before are forgotten")
	})
}
