package schedule

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/waybill-go/waybill/internal/testkit/seeded"
)

type task = Task[int, int]

// model is what the scheduler should be doing, kept the slow and obvious way.
type model struct {
	*Scheduler[int, int]
	gates         []*Gate
	queues        [4][]*task
	busy          []*task
	slotted       []*task
	made          int
	paused, alone bool
}

// poll is Next without the wait.
func (m *model) poll() *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.take()
}

func (m *model) newTask(t *rapid.T) *task {
	m.made++
	return &task{
		Lane: rapid.IntRange(0, len(m.queues)-1).Draw(t, "lane"), Value: m.made, Rank: uint64(m.made),
		Urgent: rapid.Bool().Draw(t, "urgent"),
		Gates:  [2]*Gate{rapid.SampledFrom(m.gates[:3]).Draw(t, "gate"), rapid.SampledFrom(m.gates[2:]).Draw(t, "gate")},
	}
}

func (m *model) mayStart(head *task) bool {
	if m.paused && !head.Urgent || m.alone && len(m.slotted) > 0 ||
		slices.ContainsFunc(m.busy, func(b *task) bool { return b.Lane == head.Lane }) {
		return false
	}
	for _, gate := range head.Gates {
		users := slices.DeleteFunc(slices.Clone(m.slotted), func(s *task) bool { return !slices.Contains(s.Gates[:], gate) })
		if gate != nil && len(users) >= gate.Limit {
			return false
		}
	}
	return true
}

func (m *model) start(t *rapid.T) bool {
	started := m.poll()
	if started == nil {
		for _, queue := range m.queues {
			// Under a pause, a gate's room can be with a lane that may not use it yet.
			require.False(t, len(queue) > 0 && m.mayStart(queue[0]) && !m.paused, "a lane that could run does not")
		}
		return false
	}
	require.Same(t, m.queues[started.Lane][0], started, "out of order")
	require.True(t, m.mayStart(started))
	m.queues[started.Lane] = m.queues[started.Lane][1:]
	m.busy, m.slotted = append(m.busy, started), append(m.slotted, started)
	return true
}

func (m *model) pick(t *rapid.T, end bool) *task {
	if len(m.busy) == 0 {
		t.Skip()
	}
	picked := m.busy[rapid.IntRange(0, len(m.busy)-1).Draw(t, "task")]
	m.slotted = slices.DeleteFunc(m.slotted, func(s *task) bool { return s == picked })
	m.busy = slices.DeleteFunc(m.busy, func(b *task) bool { return end && b == picked })
	return picked
}

func TestLanesKeepOrderAndNoneIsLeftWaiting(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := &model{Scheduler: New[int, int](), gates: []*Gate{{Limit: 1}, {Limit: 1}, nil, {Limit: 2}, {Limit: 1}}}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				added := m.newTask(t)
				m.queues[added.Lane] = append(m.queues[added.Lane], added)
				m.Push(added)
			},
			"push front": func(t *rapid.T) {
				added := m.newTask(t)
				m.queues[added.Lane] = slices.Insert(m.queues[added.Lane], 0, added)
				m.PushFront(added)
			},
			"start": func(t *rapid.T) { m.start(t) },
			"start all": func(t *rapid.T) {
				for m.start(t) {
					require.LessOrEqual(t, len(m.busy), len(m.queues))
				}
			},
			"yield": func(t *rapid.T) { m.Yield(m.pick(t, false)) },
			"done":  func(t *rapid.T) { m.Done(m.pick(t, true)) },
			"retry": func(t *rapid.T) {
				again := m.pick(t, true)
				m.queues[again.Lane] = slices.Insert(m.queues[again.Lane], 0, again)
				m.Retry(again, 0)
			},
			"remove": func(t *rapid.T) {
				rest, want := rapid.IntRange(0, 3).Draw(t, "rest"), 0
				for i, queue := range m.queues {
					m.queues[i] = slices.DeleteFunc(queue, func(q *task) bool { return q.Value%4 == rest })
					want += len(queue) - len(m.queues[i])
				}
				require.Len(t, m.Remove(func(value int) bool { return value%4 == rest }), want)
			},
			"pause": func(*rapid.T) { m.paused = !m.paused; m.Pause(m.paused) },
			"alone": func(*rapid.T) { m.alone = !m.alone; m.Alone(m.alone) },
		})
		m.paused = false
		m.Pause(false)
		for m.start(t) || len(m.busy) > 0 {
			m.Done(m.pick(t, true))
		}
		require.Empty(t, m.lanes, "lanes are left behind")
	})
}

func TestASleepingLaneHoldsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New[int, int]()
		s.Push(&task{Lane: 1, Value: 1, Rank: 1}, &task{Lane: 1, Value: 2, Rank: 2}, &task{Lane: 2, Value: 3, Rank: 3})
		start := time.Now()
		s.Retry(s.Next(), time.Hour)
		for _, want := range []struct {
			value int
			after time.Duration
		}{{3, 0}, {1, time.Hour}, {2, time.Hour}} {
			next := s.Next()
			require.Equal(t, want.value, next.Value)
			require.Equal(t, want.after, time.Since(start))
			s.Done(next)
		}
	})
}

func TestASleepingLaneWaitsUntilItIsWoken(t *testing.T) {
	m := model{Scheduler: New[int, int]()}
	sleeper := &task{Lane: 1, Rank: 1}
	m.Push(sleeper, &task{Lane: 1, Rank: 2})
	m.Sleep(m.poll())
	require.Nil(t, m.poll())
	require.True(t, m.Wake(sleeper))
	require.False(t, m.Wake(sleeper))
	require.Same(t, sleeper, m.poll())

	m.Sleep(sleeper)
	ahead := &task{Lane: 1, Urgent: true}
	m.PushFront(ahead)
	require.Same(t, ahead, m.poll(), "a task that is put in front does not wait for the sleeper")
	m.Done(ahead)

	m.Sleep(m.poll())
	require.Len(t, m.Remove(func(int) bool { return true }), 2)
	require.False(t, m.Wake(sleeper))
	require.Empty(t, m.lanes)
}

func TestTenantsShareTheWorkers(t *testing.T) {
	m := model{Scheduler: New[int, int]()}
	for i := range 1000 {
		m.Push(&task{Lane: i, Rank: uint64(i), Tenant: "slow"})
	}
	for i := 1000; i < 1100; i++ {
		m.Push(&task{Lane: i, Rank: uint64(i), Tenant: "quick"})
	}
	// Of four workers, the slow tenant's never come back.
	var slow, quick []*task
	for done := 0; done < 90; {
		for len(slow)+len(quick) < 4 {
			if next := m.poll(); next.Tenant == "slow" {
				slow = append(slow, next)
			} else {
				quick = append(quick, next)
			}
		}
		require.Len(t, slow, 2)
		require.Equal(t, 1000+done, quick[0].Lane, "oldest first within a tenant")
		m.Done(quick[0])
		quick = quick[1:]
		done++
	}
	for _, running := range append(slow, quick...) {
		m.Done(running)
	}
	m.Remove(func(int) bool { return true })
	require.Empty(t, m.ready.byName)
}

func TestClaimTakesOnlyTheFirstOfAnIdleLane(t *testing.T) {
	m := model{Scheduler: New[int, int]()}
	first, second := &task{Lane: 1, Rank: 1}, &task{Lane: 1, Rank: 2}
	m.Push(first, second)
	require.Same(t, first, m.poll())
	require.False(t, m.Claim(first), "it is running")
	require.False(t, m.Claim(second), "its lane is busy")

	m.Retry(first, time.Hour)
	require.False(t, m.Claim(second), "it is not first")
	require.True(t, m.Claim(first))
	require.Nil(t, m.poll())
	m.Done(first)
	require.Same(t, second, m.poll(), "the delay went with the task")
}
