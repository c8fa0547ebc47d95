package parking

import (
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// Operators cannot skip a message that has been taken from its queue. So the first
// page has one message, and pages grow only while each runs within pageTime.
const (
	pageTime     = 250 * time.Millisecond
	pageGrowth   = 16
	maxPageCount = 768
)

// Drain is one pass over a queue. It lasts until the queue is empty, or its first
// message has to wait. Only the tasks of its lane use it, and so one at a time.
type Drain struct {
	keys *Keys
	lane uuid.UUID

	// These describe the latest page. takenAt is zero before the first.
	takenAt time.Time
	count   int
	last    model.QueuePosition
	stopped bool
	// earlierDurable waits for the outcomes of all pages before it.
	earlierDurable func() error
}

// StartDrain calls schedule with a new Drain, unless the lane has one, and reports
// whether it did. schedule must put a task for it at the front of the lane.
func (k *Keys) StartDrain(lane uuid.UUID, schedule func(*Drain)) bool {
	k.starting.Lock()
	defer k.starting.Unlock()
	started := k.setDraining(lane, true)
	if started {
		schedule(&Drain{keys: k, lane: lane})
	}
	return started
}

func (k *Keys) setDraining(lane uuid.UUID, draining bool) (changed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	state := k.byLane[lane]
	if state.draining == draining {
		return false
	}
	state.draining = draining
	k.set(lane, state)
	if draining {
		k.drains++
	} else {
		k.drains--
	}
	return true
}

// Drains counts the queues that are being drained.
func (k *Keys) Drains() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.drains
}

// started reports whether a page has been taken.
func (d *Drain) started() bool { return !d.takenAt.IsZero() }

// Stop says that a message of the page stays in the queue, so the rest must not run.
// They stay in the queue too, and the next call of NextPage hands them back to operators.
func (d *Drain) Stop() { d.stopped = true }

// Stopped reports whether Stop was called for this page.
func (d *Drain) Stopped() bool { return d.stopped }

// NextPage takes the messages that may run now: at most count, and no more once their
// size reaches bytes. Each message of the page before must have had its turn. With no
// messages the drain is over. A count of 0 ends it too, after updating the key's state.
func (d *Drain) NextPage(count, bytes int) ([]writer.Parked, error) {
	count = min(count, d.pageSize())
	start := time.Now()
	messages, err := d.take(count, bytes)
	if err != nil {
		return nil, err
	}
	if len(messages) == 0 {
		d.keys.setDraining(d.lane, false)
		return nil, nil
	}
	d.takenAt = start
	d.count = count
	d.last = messages[len(messages)-1].QueuePosition
	d.stopped = false
	return messages, nil
}

func (d *Drain) pageSize() int {
	switch {
	case !d.started():
		return 1
	case time.Since(d.takenAt) < pageTime:
		return min(d.count*pageGrowth, maxPageCount)
	}
	return max(d.count/2, 1)
}

// take reads on behind the latest page while its outcomes are still being written.
// Only to start from the head of the queue does it wait for all outcomes, since the
// store would otherwise hand out messages that have run.
func (d *Drain) take(count, bytes int) ([]writer.Parked, error) {
	store := d.keys.store
	allDurable := d.keys.barrier(d.lane)
	if d.started() && !d.stopped && count > 0 {
		if err := d.earlierDurable(); err != nil {
			return nil, err
		}
		if more, err := store.TakeMore(d.last, count, bytes); err != nil || len(more) > 0 {
			d.earlierDurable = allDurable
			return more, err
		}
	}
	if err := allDurable(); err != nil {
		return nil, err
	}
	d.earlierDurable = func() error { return nil }
	var page writer.Page
	var err error
	if count == 0 {
		page.Head, err = store.RefreshHold(d.lane)
	} else {
		page, err = store.Take(d.lane, count, bytes)
	}
	if err == nil {
		d.keys.catchUp(d.lane, page.Head)
	}
	return page.Messages, err
}
