package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/waybill-go/waybill/internal/runtime/brake"
)

// Status is what this replica is doing.
type Status struct {
	Paused bool
	Brake  brake.Outage
	// Running counts the handlers that are running, and Stuck lists those past their timeout.
	Running    int
	Stuck      []Stall
	Partitions []PartitionStatus
}

// PartitionStatus describes an owned partition.
type PartitionStatus struct {
	Number int32
	Lag    int64
	// Oldest is the record that has been in memory longest, or nil.
	Oldest *Stall
}

// Stall says why a record is not finished, and what happens next.
type Stall struct {
	MessageID string
	Partition int32
	Offset    int64
	// Key is quoted, cut short, and empty for a record without one.
	Key   string
	Since time.Time
	State string
	// Error is the latest failure, and NextTry is set if one is planned.
	Error   string
	NextTry time.Time
}

const (
	// stallAge is how long a record is in memory before the log explains it.
	stallAge = time.Minute
	// stuckMargin lets a handler notice its timeout.
	stuckMargin = 250 * time.Millisecond
	maxKeyRunes = 128
)

// Status is safe to call at any time.
func (e *Engine) Status() Status {
	status := Status{Paused: e.paused.Load()}
	if outages := e.brake.Outages(); len(outages) > 0 {
		status.Brake = outages[0]
	}
	for i := range e.workers {
		if m := e.workers[i].running.Load(); m != nil {
			status.Running++
			if m.isStuck() {
				status.Stuck = append(status.Stuck, e.explain(m))
			}
		}
	}
	if s := e.session.Load(); s != nil {
		for _, p := range s.owned() {
			status.Partitions = append(status.Partitions, p.status())
		}
	}
	slices.SortFunc(status.Partitions, func(a, b PartitionStatus) int { return cmp.Compare(a.Number, b.Number) })
	return status
}

func (p *partition) status() PartitionStatus {
	p.mu.Lock()
	status := PartitionStatus{Number: p.name.number, Lag: max(0, p.logEnd-max(p.logStart, p.tracker.Watermark()))}
	p.mu.Unlock()
	if oldest := p.tasks.oldestMessage(); oldest != nil {
		status.Oldest = new(p.engine.explain(oldest))
	}
	return status
}

func (m *message) isStuck() bool {
	started := m.handlerStarted.Load()
	return started != 0 && time.Since(time.Unix(0, started)) > m.Route.Timeout+stuckMargin
}

func (e *Engine) explain(m *message) Stall {
	stall := Stall{MessageID: m.Envelope.MessageID, Partition: m.Record.Partition, Offset: m.Record.Offset, Since: m.arrived}
	if m.Record.Key != nil {
		stall.Key = fmt.Sprintf("%."+strconv.Itoa(maxKeyRunes)+"q", m.Record.Key)
	}
	w := m.waitsFor.Load()
	if w != nil {
		stall.State, stall.Error, stall.NextTry = w.what, w.failure, w.until
	}
	switch isDue := w == nil || !w.until.IsZero() && time.Now().After(w.until); {
	case m.isStuck() && e.writer.Trouble() == nil:
		stall.State = fmt.Sprintf("is stuck: its handler ignores the timeout of %s, and keeps the key until it returns", m.Route.Timeout)
	case m.handlerStarted.Load() != 0:
		stall.State = "is running"
	case !isDue:
	case e.paused.Load():
		stall.State = "waits for an operator to resume the integration"
	default:
		stall.State = "waits for its key or for a free handler"
	}
	if err := e.Ready(); err != nil {
		stall.State += "; " + err.Error()
	}
	return stall
}

func (s *session) reportStalls() {
	status := s.engine.Status()
	stalls := status.Stuck
	for _, p := range status.Partitions {
		if p.Oldest != nil && time.Since(p.Oldest.Since) > stallAge && !status.Paused &&
			!slices.ContainsFunc(status.Stuck, func(s Stall) bool { return s.Partition == p.Number && s.Offset == p.Oldest.Offset }) {
			stalls = append(stalls, *p.Oldest)
		}
	}
	if len(stalls) == 0 {
		return
	}
	s.engine.stallLog.Do(func() {
		for _, stall := range stalls {
			line := s.engine.log.With("message_id", stall.MessageID, "key", stall.Key, "partition", stall.Partition,
				"offset", stall.Offset, "age", time.Since(stall.Since).Round(time.Second).String())
			if stall.Error != "" {
				line = line.With("error", stall.Error)
			}
			if !stall.NextTry.IsZero() {
				line = line.With("next_try", stall.NextTry)
			}
			line.Warn("a record holds back its partition's offset", "state", stall.State)
		}
	})
}
