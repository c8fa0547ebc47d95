package engine

import "time"

const (
	housekeepingInterval = time.Second
	// Counting the parked messages reads all of them, so it is done more rarely.
	backlogInterval = 5 * time.Second
)

// keepHouse tidies memory and the journal, and updates the metrics on parked messages.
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
			s.updateBacklogMetrics()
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

func (s *session) updateBacklogMetrics() {
	e := s.engine
	leases, _ := leasesOf(s.active())
	backlog, err := e.writer.ReadBacklog(s.ctx, leases)
	if err != nil {
		return
	}
	var retentionUsed float64
	retention := s.shortestRetention()
	if retention > 0 {
		retentionUsed = float64(backlog.OldestByPosition) / float64(retention)
	}
	e.metrics.setBacklog(backlog, retentionUsed)
	if retentionUsed > 0.5 {
		e.retentionLog.Do(func() {
			e.log.Error("a message waits by its position, and over half of the topic's retention has passed: "+
				"resend or skip what holds its key before Kafka removes it",
				"age", backlog.OldestByPosition.String(), "retention", retention.String())
		})
	}
	if backlog.OverdueHandoffs > 0 {
		e.overdueLog.Do(func() { e.log.Warn("handoffs are overdue", "count", backlog.OverdueHandoffs) })
	}
}

// shortestRetention is 0 if no input topic removes records by age.
func (s *session) shortestRetention() (shortest time.Duration) {
	for _, topic := range s.topics {
		if retention := topic.cleanup.Retention; retention > 0 && (shortest == 0 || retention < shortest) {
			shortest = retention
		}
	}
	return shortest
}
