package schedule

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/waybill-go/waybill/internal/testkit/seeded"
)

type running struct {
	batch *Batch[int, int]
	tasks []*task
}

func TestBatchesKeepLanesInOrderAndLeaveNothingBehind(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := &model{Scheduler: New[int, int]()}
		groups := []*Group{nil, {}, {}}
		shared := map[*Group]*Gate{groups[1]: {Limit: 1}}
		own := []*Gate{nil, nil, {Limit: 1}}
		var calls []running
		start := func(size int) bool {
			first := m.poll()
			if first == nil {
				return false
			}
			call := running{tasks: []*task{first}}
			if first.Group != nil {
				call.batch = m.Gather(first)
				for len(call.tasks) < size {
					next := call.batch.take()
					if next == nil {
						break
					}
					require.True(t, next.Group == first.Group && next.Tenant == first.Tenant)
					call.batch.Keep(next)
					call.tasks = append(call.tasks, next)
				}
				call.batch.Seal()
			}
			places := map[int]int{}
			for _, next := range call.tasks {
				require.Same(t, m.queues[next.Lane][places[next.Lane]], next)
				places[next.Lane]++
			}
			for _, other := range calls {
				require.False(t, first.Gates[sharedGate] != nil && other.tasks[0].Group == first.Group, "the gate lets two batches in")
				for _, busy := range other.tasks {
					require.Zero(t, places[busy.Lane], "a lane is in two calls")
				}
			}
			calls = append(calls, call)
			return true
		}
		finish := func(done int) {
			call := calls[0]
			calls = calls[1:]
			done = min(done, len(call.tasks))
			for i := len(call.tasks) - 1; i >= done; i-- {
				m.Retry(call.tasks[i], 0)
			}
			for _, finished := range call.tasks[:done] {
				m.Done(finished)
				m.queues[finished.Lane] = m.queues[finished.Lane][1:]
			}
			if call.batch != nil {
				call.batch.End()
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "count") {
					m.made++
					next := &task{
						Lane: rapid.IntRange(0, len(m.queues)-1).Draw(t, "lane"), Rank: uint64(m.made), Urgent: rapid.Bool().Draw(t, "urgent"),
						Group: rapid.SampledFrom(groups).Draw(t, "group"), Tenant: rapid.SampledFrom([]string{"", "", "b"}).Draw(t, "tenant"),
					}
					next.Gates = [2]*Gate{rapid.SampledFrom(own).Draw(t, "gate"), shared[next.Group]}
					m.queues[next.Lane] = append(m.queues[next.Lane], next)
					m.Push(next)
				}
			},
			"start": func(t *rapid.T) { start(rapid.IntRange(1, 5).Draw(t, "size")) },
			"finish": func(t *rapid.T) {
				if len(calls) > 0 {
					finish(rapid.IntRange(0, 5).Draw(t, "done"))
				}
			},
			"remove": func(t *rapid.T) {
				lane := rapid.IntRange(0, len(m.queues)-1).Draw(t, "lane")
				for _, next := range m.queues[lane] {
					next.Value = 1
				}
				removed := m.Remove(func(value int) bool { return value == 1 })
				m.queues[lane] = m.queues[lane][:len(m.queues[lane])-len(removed)]
				for _, next := range m.queues[lane] {
					next.Value = 0
				}
			},
		})
		for len(calls) > 0 || start(5) {
			finish(5)
		}
		for _, left := range m.queues {
			require.Empty(t, left)
		}
		require.Empty(t, m.lanes)
		require.Empty(t, m.pools)
		require.Zero(t, m.running)
	})
}

func TestIdleWorkersLeaveTheTasksToTheOneThatGathers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, group := New[int, int](), &Group{}
		defer s.Close()
		s.Push(&task{Lane: 1, Group: group})
		b := s.Gather(s.Next())
		taken := make(chan *task, 1)
		go func() { taken <- s.Next() }()
		deadline := time.Now().Add(time.Second)
		for _, lane := range []int{1, 2} {
			time.AfterFunc(time.Millisecond, func() { s.Push(&task{Lane: lane, Group: group}) })
			next := b.Next(t.Context(), deadline)
			require.Equal(t, lane, next.Lane)
			b.Keep(next)
		}
		require.Nil(t, b.Next(t.Context(), deadline))
		require.Equal(t, deadline, time.Now())
		s.Push(&task{Lane: 3, Group: group})
		synctest.Wait()
		require.Empty(t, taken)
		b.Seal()
		require.Equal(t, 3, (<-taken).Lane)
	})
}
