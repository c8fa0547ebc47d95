package engine

import (
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/runtime/schedule"
)

// A resend that is told that its lane has a look goes to the lane's front. Were
// the look scheduled only after that, it would run the queue ahead of the resend.
func TestALaneIsSaidToHaveALookOnlyOnceThatIsScheduled(t *testing.T) {
	e := &Engine{scheduler: schedule.New[laneKey, *job](), buffer: newBuffer(1, 1)}
	p, lane := &partition{open: t.Context()}, uuid.New()
	p.looking = map[uuid.UUID]struct{}{}
	var all sync.WaitGroup
	defer all.Wait()

	// Remove holds the scheduler's lock while it matches, which stops the agenda's look halfway.
	locked, unlock := make(chan struct{}), make(chan struct{})
	defer close(unlock)
	e.scheduler.Push(&schedule.Task[laneKey, *job]{})
	hold := sync.OnceFunc(func() { close(locked); <-unlock })
	all.Go(func() { e.scheduler.Remove(func(*job) bool { hold(); return false }) })
	<-locked
	all.Go(func() { assert.True(t, e.startLook(p, lane, look{})) })
	require.Eventually(t, func() bool { return e.ranks.Load() > 0 }, time.Minute, time.Millisecond)

	told := make(chan struct{})
	all.Go(func() {
		defer close(told)
		assert.False(t, e.startLook(p, lane, look{brief: true}))
	})
	select {
	case <-told:
		t.Error("the resend was told of a look that is not scheduled")
	case <-time.After(100 * time.Millisecond):
	}
}
