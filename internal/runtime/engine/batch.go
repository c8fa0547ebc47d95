package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/internal/runtime/schedule"
)

// A batch is a call with more than one try. Its messages are dispatched and settled like any
// others. What is added here is to gather them, and to keep each lane in order afterwards.

// longestPageWait is for a message from a queue, whose pages grow only while they are quick.
const longestPageWait = 10 * time.Millisecond

// gather adds messages of its group to a call that has one. It reports false if none is left to run.
func (e *Engine) gather(c *call) bool {
	first := c.tries[0].message
	limits := first.scheduled.Group
	c.batch = e.scheduler.Gather(&first.scheduled)
	// A message that may kill the process runs alone, and so does a probe of the brake.
	if first.partition.session.isolating.Load() || c.tries[0].isolated || first.Ticket.IsProbe() {
		c.batch.Seal()
		return true
	}
	e.fill(c, limits)
	c.batch.Seal()
	slices.SortStableFunc(c.tries, func(a, b try) int { return cmp.Compare(a.lane, b.lane) })
	e.removeUnwanted(c)
	if len(c.tries) == 0 {
		c.batch.End()
		c.batch = nil
	}
	return len(c.tries) > 0
}

func (e *Engine) fill(c *call, limits *schedule.Group) {
	first := c.tries[0].message
	deadline := first.batchDeadline(limits.Wait)
	bytes := first.Record.Size()
	lanes := map[laneKey]int{first.scheduled.Lane: 0}
	for len(c.tries) < limits.Items && bytes < limits.Bytes {
		next := c.batch.Next(first.partition.open, deadline)
		if next == nil {
			return
		}
		m := next.Value.(*message) // no other task has a group
		if bytes+m.Record.Size() > limits.Bytes || m.partition.crashes.isolating() {
			e.reschedule(m, 0)
			return
		}
		lane, follows := lanes[next.Lane]
		// Whether a resend is overtaken depends on the outcomes of those before it.
		joins := (!follows || !m.mayBeOvertaken()) && e.canJoin(m)
		switch {
		case joins:
			m.waitsFor.Store(nil)
		case follows: // it is dispatched when those before it are settled
			e.reschedule(m, 0)
			continue
		case e.dispatch(m) == nil:
			continue
		}
		if !follows {
			lane = len(lanes)
			lanes[next.Lane] = lane
		}
		c.batch.Keep(next)
		c.tries = append(c.tries, try{message: m, lane: lane})
		bytes += m.Record.Size()
	}
}

// batchDeadline counts the wait from the message's arrival, so that a backlog never waits.
func (m *message) batchDeadline(wait time.Duration) time.Time {
	switch {
	case m.source == fromQueue:
		return time.Now().Add(min(wait, longestPageWait))
	case m.hasWaited: // and so have others, most likely, which are about to be ready too
		return time.Now().Add(wait)
	}
	return m.arrived.Add(wait)
}

// refreshAll reads facts again for the messages that have joined, side by side so that they share
// a statement. It returns the first of each lane that can then no longer run, and the rest of that lane.
func (e *Engine) refreshAll(tries []try) (unwanted map[*message]bool) {
	var refreshes sync.WaitGroup
	refreshed := map[*message]bool{}
	for i := 1; i < len(tries); i++ { // the first has been dispatched
		if m := tries[i].message; m.needsRefresh() {
			refreshed[m] = true
			refreshes.Go(func() {
				if e.refresh(m) != nil {
					m.partition.halt()
				}
			})
		}
	}
	refreshes.Wait()
	unwanted = map[*message]bool{}
	for i := 1; i < len(tries) && len(refreshed) > 0; i++ {
		m, before := tries[i].message, &tries[i-1]
		unwanted[m] = before.lane == tries[i].lane && unwanted[before.message] || refreshed[m] && !e.canJoin(m)
	}
	return unwanted
}

// removeUnwanted takes out the messages that may not start, since gathering takes time.
func (e *Engine) removeUnwanted(c *call) {
	unwanted := e.refreshAll(c.tries)
	confirmed := map[*partition]bool{}
	for i := range c.tries {
		p := c.tries[i].message.partition
		if _, asked := confirmed[p]; !asked {
			confirmed[p] = !p.halted() && p.Confirm(p.open) == nil
		}
	}
	paused := e.paused.Load()
	for i := range slices.Backward(c.tries) {
		switch m := c.tries[i].message; {
		case !confirmed[m.partition]:
			e.abandon(m)
		case paused || unwanted[m]:
			e.reschedule(m, 0)
		default:
			continue
		}
		c.tries[i].message = nil
	}
	c.tries = slices.DeleteFunc(c.tries, func(t try) bool { return t.message == nil })
}

// runBatch sets the result of each try, even if the handler calls runtime.Goexit.
func (e *Engine) runBatch(c *call) {
	items := make([]delivery.Item, len(c.tries))
	for i := range c.tries {
		m, item := c.tries[i].message, &items[i]
		item.Delivery, item.Context, item.HoldsKey = &m.Delivery, m.partition.running, m.holdsKey()
		if i > 0 && c.tries[i-1].lane == c.tries[i].lane {
			items[i-1].Next = item
		}
	}
	byArrival := make([]*delivery.Item, len(items))
	for place, i := range arrivalOrder(c.tries) {
		byArrival[place] = &items[i]
	}
	defer func() {
		for i := range items {
			c.tries[i].result = items[i].Result
		}
	}()
	e.metrics.batchItems.Observe(float64(len(items)))
	delivery.RunBatch(byArrival)
}

// arrivalOrder returns the indexes of the tries by rank, but with each lane's in their order. The
// poll and the inbox add to a lane side by side, so its ranks need not rise.
func arrivalOrder(tries []try) []int {
	order := make([]int, len(tries))
	ranks := make([]uint64, len(tries))
	for i := range tries {
		order[i], ranks[i] = i, tries[i].message.scheduled.Rank
		if i > 0 && tries[i-1].lane == tries[i].lane {
			ranks[i] = max(ranks[i], ranks[i-1])
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a, b)) })
	return order
}

// settleBatch acts on the verdicts of a batch's tries, which are in the order of their lanes.
func (e *Engine) settleBatch(batch *schedule.Batch[laneKey, task], tries []try) {
	e.halve(tries)
	for len(tries) > 0 {
		end := 1
		for end < len(tries) && tries[end].lane == tries[0].lane {
			end++
		}
		lane := tries[:end]
		tries = tries[end:]
		// From the first that is deferred, each is deferred or abandoned. They go back first, so
		// that a retry comes before them.
		if first := slices.IndexFunc(lane, func(t try) bool { return t.result.Kind == delivery.Deferred }); first >= 0 {
			for _, t := range slices.Backward(lane[first:]) {
				e.settle(t.message, t.result.Verdict)
			}
			clear(lane[first:])
			lane = lane[:first]
		}
		e.settleInOrder(lane)
	}
	batch.End()
}

// halve puts the suspects of a batch that has failed into two groups of their own.
func (e *Engine) halve(tries []try) {
	var suspects []*message
	for i := range tries {
		if tries[i].result.Suspect {
			suspects = append(suspects, tries[i].message)
		}
	}
	if len(suspects) == 0 {
		return
	}
	e.metrics.batchSplits.Inc()
	schedule.Halve(suspects[0].Route.Batch, suspects, func(m *message, half *schedule.Group) { m.scheduled.Group = half })
}

// settleInOrder settles tries of one lane. Those behind a failure wait until that is durable,
// as they would have waited to run: see [Engine.submit].
func (e *Engine) settleInOrder(lane []try) {
	for i, t := range lane {
		lane[i] = try{} // the others may wait for long
		waits := t.result.Kind == delivery.DeadLettered || t.result.Kind == delivery.Unsupported
		if waits {
			t.message.followers = lane[i+1:]
			for _, follower := range t.message.followers {
				follower.message.waitsFor.Store(waitsForEarlier)
			}
		}
		e.settle(t.message, t.result.Verdict)
		if waits {
			return
		}
	}
}

// settleFollowers is for a message that has left, with or without an outcome.
func (e *Engine) settleFollowers(m *message) {
	if m.isRecorded {
		e.settleInOrder(m.followers)
		return
	}
	for _, t := range m.followers {
		e.abandon(t.message)
	}
}
