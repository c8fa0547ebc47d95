package engine

import (
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/delivery"
	"github.com/waybill-go/waybill/internal/schedule"
)

// rig puts messages with three tries, a second apart, through a brake.
type rig struct {
	*Engine
	messages int
}

// onRig runs a test on a clock of its own.
func onRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		plan := &delivery.Plan{
			Route: func(*contract.Record) delivery.Route { return delivery.Route{} },
			Retry: func(string, error, int) (int, time.Duration) { return 3, time.Second },
		}
		e := &Engine{Config: Config{Plan: plan}, buffer: newBuffer(1, 1)}
		e.brake = newBrake(time.Hour, schedule.New[laneKey, *job](), slog.New(slog.DiscardHandler))
		defer e.brake.stop()
		test(t, &rig{Engine: e})
	})
}

// message has no key if key is empty.
func (r *rig) message(key string) *job {
	r.messages++
	record := contract.Record{Headers: contract.Headers{}.With(contract.HeaderMessageID, "m"+strconv.Itoa(r.messages))}
	if key != "" {
		record.Key = []byte(key)
	}
	j := r.newJob(&partition{}, record)
	copy(j.task.Lane.lane[:], key)
	return j
}

func (r *rig) try(j *job, kind delivery.Kind) delivery.Kind {
	result := delivery.Result{Verdict: delivery.Verdict{Kind: kind, Text: j.ID + " failed"}}
	return j.Judge(result, r.brake.observe(j, result, time.Now())).Kind
}

// lasts fails a message until it is dead-lettered, and returns how long that took.
func (r *rig) lasts(j *job) time.Duration {
	start := time.Now()
	for r.try(j, delivery.Retry) == delivery.Retry {
		time.Sleep(time.Second)
	}
	return time.Since(start)
}

const unbraked = 2 * time.Second

func TestEachMessageOfAStreakIsSparedLonger(t *testing.T) {
	for name, c := range map[string]struct {
		keys []string
		want []time.Duration
	}{
		"one key":  {[]string{"a", "a", "a", "a"}, []time.Duration{unbraked, unbraked, unbraked, unbraked}},
		"one lane": {[]string{"", "", "", ""}, []time.Duration{unbraked, 30 * time.Second, time.Minute, 2 * time.Minute}},
		"two keys": {[]string{"a", "b", "a", "b"}, []time.Duration{unbraked, time.Minute, 2 * time.Minute, 4 * time.Minute}},
		"new keys, until the patience ends": {
			[]string{"a", "b", "c", "d", "e", "f"},
			[]time.Duration{unbraked, time.Minute, 4 * time.Minute, 16 * time.Minute, time.Hour, unbraked},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, func(t *testing.T, r *rig) {
				for i, key := range c.keys {
					assert.InDelta(t, c.want[i].Seconds(), r.lasts(r.message(key)).Seconds(), unbraked.Seconds(), "message %d", i)
				}
			})
		})
	}
}

func TestBadMessagesLeaveNoBrakeBehind(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		r.lasts(r.message("a"))
		require.Greater(t, r.lasts(r.message("b")), unbraked)
		require.Zero(t, r.Status().BrakedSince)
	})
}

func TestWhatIsNoStreak(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		r.lasts(r.message("a"))
		r.try(r.message("good"), delivery.Completed)
		require.Equal(t, unbraked, r.lasts(r.message("b")), "after a success")

		resend := r.message("c")
		resend.Envelope.Replay = true
		require.Equal(t, unbraked, r.lasts(resend), "a resend")

		r.try(r.message("good"), delivery.Completed)
		r.try(r.message("d"), delivery.Retry)
		for j := r.message("e"); r.try(j, delivery.Retry) == delivery.Retry; {
			require.False(t, r.brake.engaged.Load(), "within an instant")
		}
	})
}

func TestASuccessShowsThatAStreakWasBadMessages(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		r.lasts(r.message("a"))
		bad := r.message("b")
		for range 5 {
			require.Equal(t, delivery.Retry, r.try(bad, delivery.Retry))
			time.Sleep(time.Second)
		}
		r.try(r.message("good"), delivery.Completed)
		require.Zero(t, r.lasts(bad))
		require.False(t, r.brake.engaged.Load())
	})
}

func TestTheBrakeSaysWhoseFailureItsCauseIs(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		for i := range brakeKeys {
			r.try(r.message(strconv.Itoa(i)), delivery.Retry)
		}
		for _, j := range []*job{r.message("a"), r.message("b")} {
			r.try(j, delivery.Retry)
			status := r.Status()
			assert.Equal(t, []string{j.ID, j.ID + " failed"}, []string{status.BrakeMessageID, status.BrakeCause})
		}
	})
}
