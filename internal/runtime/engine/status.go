package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/journal/writer"
)

const (
	// reportedAge is how long a record is in memory before a heartbeat names it.
	reportedAge = 10 * time.Second
	maxStalls   = 50
	// stuckMargin lets a handler notice its timeout.
	stuckMargin = 250 * time.Millisecond
	maxKeyRunes = 128
)

// Status is the heartbeat of a replica that has those reasons. It is safe to call at any time.
func (e *Engine) Status(reasons []api.Reason) api.ReplicaStatus {
	status := health.Status(reasons)
	status.Running = e.countRunning()
	status.Stalls = e.stalls(reportedAge)
	status.Stalls = status.Stalls[:min(len(status.Stalls), maxStalls)]
	for _, p := range e.partitions() {
		status.Partitions = append(status.Partitions, p.lag())
	}
	return status
}

// partitions returns the owned ones, in order.
func (e *Engine) partitions() []*partition {
	s := e.session.Load()
	if s == nil {
		return nil
	}
	owned := s.owned()
	slices.SortFunc(owned, func(a, b *partition) int {
		return cmp.Or(cmp.Compare(a.name.topic, b.name.topic), cmp.Compare(a.name.number, b.name.number))
	})
	return owned
}

func (e *Engine) countRunning() (running int) {
	for i := range e.workers {
		if e.workers[i].running.Load() != nil {
			running++
		}
	}
	return running
}

// stuckHandlers describes the messages whose handler runs past its timeout. One that waits
// for the journal is not stuck.
func (e *Engine) stuckHandlers() (stalls []api.Stall) {
	for i := range e.workers {
		if m := e.workers[i].running.Load(); m != nil && m.isStuck() {
			stalls = append(stalls, e.explain(m))
		}
	}
	return stalls
}

func (m *message) isStuck() bool {
	started := m.handlerStarted.Load()
	if started == 0 || time.Since(time.Unix(0, started)) <= m.Route.Timeout+stuckMargin {
		return false
	}
	// A step that waits for the store is not the handler's doing.
	store := m.partition.engine.writer
	return store.Trouble() == nil && !slices.ContainsFunc(store.LockedRows(), func(row writer.LockedRow) bool { return row.ID == m.ID })
}

// stalls describes the stuck handlers, and each partition's oldest record if it has been in memory that long.
func (e *Engine) stalls(age time.Duration) []api.Stall {
	stalls := e.stuckHandlers()
	for _, p := range e.partitions() {
		if m := p.tasks.oldestMessage(); m != nil && time.Since(m.arrived) > age && !m.isStuck() {
			stalls = append(stalls, e.explain(m))
		}
	}
	return stalls
}

// explain says why a record is not finished, and what happens next.
func (e *Engine) explain(m *message) api.Stall {
	m.replacingEntry.Lock()
	defer m.replacingEntry.Unlock()
	stall := api.Stall{
		MessageID: contract.StorableText(m.Envelope.MessageID, contract.MaxErrorBytes),
		Topic:     m.Record.Topic, Partition: m.Record.Partition, Offset: m.Record.Offset, Since: m.arrived,
	}
	if m.Record.Key != nil {
		stall.Key = fmt.Sprintf("%."+strconv.Itoa(maxKeyRunes)+"q", m.Record.Key)
	}
	w := m.waitsFor.Load()
	if w != nil {
		stall.State, stall.Error = w.what, w.failure
		if !w.until.IsZero() {
			stall.NextTry = new(w.until)
		}
	}
	switch isDue := w == nil || !w.until.IsZero() && time.Now().After(w.until); {
	case m.isStuck():
		stall.State = fmt.Sprintf("is stuck: its handler ignores the timeout of %s, and keeps the key until it returns", m.Route.Timeout)
	case m.handlerStarted.Load() != 0:
		stall.State = "is running"
	case !isDue:
	case e.paused.Load():
		stall.State = "waits for an operator to resume the integration"
	default:
		stall.State = "waits for its key or for a free handler"
	}
	if outages := e.outages(); len(outages) > 0 {
		stall.State += fmt.Sprintf("; the replica is not ready (%s)", outages[0].Code)
	}
	return stall
}

// reportStalls logs what a reason leaves out: the key of each record that takes long.
func (s *session) reportStalls() {
	e := s.engine
	stalls := e.stuckHandlers()
	if !e.paused.Load() {
		stalls = e.stalls(health.StuckAfter)
	}
	if len(stalls) == 0 {
		return
	}
	e.stallLog.Do(func() {
		for _, stall := range stalls {
			line := e.log.With("message_id", stall.MessageID, "key", stall.Key, "partition", stall.Partition,
				"offset", stall.Offset, "age", time.Since(stall.Since).Round(time.Second).String())
			if stall.Error != "" {
				line = line.With("error", stall.Error)
			}
			if stall.NextTry != nil {
				line = line.With("next_try", *stall.NextTry)
			}
			line.Warn("a record holds back its partition's offset", "state", stall.State)
		}
	})
}
