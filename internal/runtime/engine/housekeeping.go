package engine

import (
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/health"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

const (
	housekeepingInterval = time.Second
	// Counting the parked messages reads all of them, so it is done more rarely.
	backlogInterval = 5 * time.Second
)

// keepHouse tidies memory and the journal, and counts the parked messages.
// What fails here is done again in a later round, and pollDueWork reports the outage.
func (s *session) keepHouse() {
	var lastBacklog time.Time
	every(s.ctx, housekeepingInterval, nil, func() {
		if !s.engine.canPark() {
			return
		}
		for _, p := range s.owned() {
			p.clearances.removeExpired()
		}
		s.lowerCrashCounts()
		if time.Since(lastBacklog) >= backlogInterval {
			lastBacklog = time.Now()
			s.trimProgress()
			s.countBacklog()
		}
	})
}

// trimProgress removes the journal's notes on finished offsets that the commit has passed.
func (s *session) trimProgress() {
	for _, p := range s.active() {
		p.mu.Lock()
		committed := p.commits.committed.Offset
		p.mu.Unlock()
		_ = p.lease.TrimProgress(s.ctx, committed)
	}
}

// backlog is what is parked in the session's partitions.
type backlog struct {
	writer.Backlog
	// retentionUsed is the share of the topic's retention that OldestByPosition has used.
	retentionUsed float64
}

func (s *session) countBacklog() {
	leases, _ := leasesOf(s.active())
	parked, err := s.engine.writer.ReadBacklog(s.ctx, leases)
	if err != nil {
		return
	}
	counted := &backlog{Backlog: parked}
	if retention := s.shortestRetention(); retention > 0 {
		counted.retentionUsed = float64(parked.OldestByPosition) / float64(retention)
	}
	s.backlog.Store(counted)
	s.engine.metrics.setBacklog(parked, counted.retentionUsed)
}

func (s *session) backlogReasons() (reasons []api.Reason) {
	b := s.backlog.Load()
	if b == nil {
		return nil
	}
	// Only the first message of a queue can be snoozed.
	if held := b.HeldKeys - b.Messages[model.WaitSnoozed]; held > 0 {
		reasons = append(reasons, health.KeysHeld(held))
	}
	if b.retentionUsed > 0.5 {
		reasons = append(reasons, health.New(api.ReasonNearRetention,
			"A waiting message exists only in Kafka, and is %s old. Kafka removes it after %s.",
			b.OldestByPosition.Round(time.Second), s.shortestRetention()))
	}
	if b.OverdueHandoffs > 0 {
		overdue := health.New(api.ReasonHandoffOverdue,
			"Handoffs that hold their key past their deadline: %d, the latest of them message %q.", b.OverdueHandoffs, b.LatestOverdue)
		overdue.Subject, overdue.MessageID = b.LatestOverdue, b.LatestOverdue
		reasons = append(reasons, overdue)
	}
	return reasons
}

// shortestRetention is 0 if no input topic removes records by age.
func (s *session) shortestRetention() (shortest time.Duration) {
	for _, topic := range s.inputs.Load().topics {
		if retention := topic.cleanup.Retention; retention > 0 && (shortest == 0 || retention < shortest) {
			shortest = retention
		}
	}
	return shortest
}
