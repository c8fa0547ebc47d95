package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/writer"
)

const (
	// agendaInterval is how soon a pause, a skip or a due retry takes effect.
	agendaInterval = 250 * time.Millisecond
	topicInterval  = 2 * time.Second
	workInterval   = time.Second
	// Counting what waits reads all of it, so it is done more rarely.
	surveyInterval = 5 * time.Second
)

var errTopicRecreated = errors.New("the input topic was deleted and created again")

// leases returns the leases of the partitions in which jobs may start.
func (s *session) leases() (leases []*writer.Lease, owners map[*writer.Lease]*partition) {
	owners = map[*writer.Lease]*partition{}
	for _, p := range s.owned() {
		if lease := p.leased(); lease != nil && !p.halted() {
			leases, owners[lease] = append(leases, lease), p
		}
	}
	return leases, owners
}

// watchAgenda follows the pause switch, and starts on the inboxes and on the queues that are due.
func (s *session) watchAgenda() {
	var lastProbe time.Time
	every(s.ctx, agendaInterval, s.lookAtAgenda, func() {
		// Waiting messages go first, so they get only half of the slots.
		const leastLooks = 8
		room := max(s.Concurrency/2, leastLooks)
		if s.brake.engaged.Load() {
			if room = 0; time.Since(lastProbe) >= longestProbeGap {
				room, lastProbe = s.countLooks()+1, time.Now()
			}
		}
		s.followAgenda(room)
	})
}

// followAgenda starts looks until there are as many as room.
func (s *session) followAgenda(room int) {
	_ = s.readOutage.until(s.ctx, callTimeout, func(ctx context.Context) error { // it fails only as the session ends
		leases, owners := s.leases()
		// The lanes that have a look are among the due ones.
		agenda, err := s.writer.ReadDueWork(ctx, leases, 2*room)
		if err != nil {
			return err
		}
		if s.paused.Swap(agenda.Paused) != agenda.Paused {
			s.log.Info("an operator changed the pause switch", "paused", agenda.Paused)
		}
		s.scheduler.Pause(agenda.Paused)
		var inboxes []*partition
		for _, lease := range agenda.Inbox {
			inboxes = append(inboxes, owners[lease])
		}
		s.startInboxes(inboxes)
		looks := s.countLooks()
		for _, due := range agenda.Lanes {
			if !agenda.Paused && looks < room && s.startLook(owners[due.Lease], due.Lane, look{}) {
				looks++
			}
		}
		s.looks.Store(int64(looks))
		s.moreDue.Store(looks >= room && !s.brake.engaged.Load())
		return nil
	})
}

func (s *session) countLooks() (looks int) {
	for _, p := range s.owned() {
		p.mu.Lock()
		looks += len(p.looking)
		p.mu.Unlock()
	}
	return looks
}

// watchTopic reads the partitions' bounds for the lag, and notices a new topic.
func (s *session) watchTopic() {
	id := s.topicID
	every(s.ctx, topicInterval, nil, func() {
		_ = s.kafkaOutage.until(s.ctx, callTimeout, func(ctx context.Context) error { // it fails only as the session ends
			topic, err := s.Broker.Topic(ctx, s.Topic)
			if err != nil {
				return err
			}
			if broker.Recreated(id, topic.ID) {
				s.end(errTopicRecreated)
				return nil
			}
			id = cmp.Or(id, topic.ID)
			return s.readBounds(ctx)
		})
	})
}

func (s *session) readBounds(ctx context.Context) error {
	starts, err := s.Broker.Admin().ListStartOffsets(ctx, s.Topic)
	if err != nil {
		return err
	}
	ends, err := s.Broker.Admin().ListCommittedOffsets(ctx, s.Topic)
	for _, p := range s.owned() {
		start, _ := starts.Lookup(s.Topic, p.number)
		if end, found := ends.Lookup(s.Topic, p.number); found && end.Err == nil {
			p.mu.Lock()
			p.logStart, p.logEnd = start.Offset, end.Offset
			p.mu.Unlock()
		}
	}
	return err
}

// watchWork reports stalls and tidies the store. What fails here is done again
// in a later round, and watchAgenda reports the outage.
func (s *session) watchWork() {
	var surveyed time.Time
	s.tasks.Go(func() { every(s.ctx, workInterval, nil, s.reportStalls) })
	every(s.ctx, workInterval, nil, func() {
		if !s.DB.Features().Parking {
			return
		}
		for _, p := range s.owned() {
			p.dropOldClearances()
		}
		s.endProbations(s.culpritFound.Swap(false))
		if time.Since(surveyed) >= surveyInterval {
			surveyed = time.Now()
			s.survey()
		}
	})
}

func (s *session) survey() {
	leases, owners := s.leases()
	for lease, p := range owners {
		p.mu.Lock()
		committed := p.committed.Offset
		p.mu.Unlock()
		_ = lease.TrimProgress(s.ctx, committed)
	}
	backlog, err := s.writer.ReadBacklog(s.ctx, leases)
	if err != nil {
		return
	}
	var retentionUsed float64
	if s.cleanup.Retention > 0 {
		retentionUsed = float64(backlog.OldestByPosition) / float64(s.cleanup.Retention)
	}
	s.metrics.setBacklog(backlog, retentionUsed)
	if retentionUsed > 0.5 {
		s.retentionLog.Do(func() {
			s.log.Error("a message waits by its position, and over half of the topic's retention has passed: "+
				"resend or skip what holds its key before Kafka removes it",
				"age", backlog.OldestByPosition.String(), "retention", s.cleanup.Retention.String())
		})
	}
	if backlog.OverdueHandoffs > 0 {
		s.overdueLog.Do(func() { s.log.Warn("handoffs are overdue", "count", backlog.OverdueHandoffs) })
	}
}
