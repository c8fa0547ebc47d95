package engine

import (
	"fmt"
	"slices"
	"time"
)

// A message that kills the process leaves no failure behind, only owners that
// died before they had got going. After a few of those, handlers run one at a
// time, each under a note in the store. A record whose note outlives the process
// twice is the culprit.
//
// Running alone is slow, and the crashes may have had another cause. So it lasts
// only as long as it takes to get through what could have been running. One more
// early crash brings it back.
const (
	crashesBeforeCaution = 3
	deathsAlone          = 2
	// An owner has got going once the first jobs that it took on have ended.
	earlyJobs = 1000
	// settlingTime lets the first jobs arrive in a quiet partition.
	settlingTime = 3 * time.Second
	// leastCaution is for quick handlers, of which many finish unjournalled before a crash.
	leastCaution = 2 * time.Second
)

// probation is under partition.mu.
type probation struct {
	crashes               int
	since                 time.Time
	earlyTaken, earlyOpen int
	// suspects have not been run again yet, and runsBefore is the session's runsAlone at the start.
	suspects   []int64
	runsBefore int64
}

// countEarly reports whether one more job is among the first.
func (p *probation) countEarly() bool {
	if p.crashes == 0 || p.earlyTaken == earlyJobs {
		return false
	}
	p.earlyTaken++
	p.earlyOpen++
	return true
}

func (p *partition) underSuspicion() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.crashes >= crashesBeforeCaution
}

// reviewCaution lets handlers run side by side only while no partition is suspected.
func (s *session) reviewCaution() {
	s.caution.Lock()
	defer s.caution.Unlock()
	cautious := false
	for _, p := range s.owned() {
		cautious = cautious || p.underSuspicion()
	}
	if s.cautious.Swap(cautious) != cautious && cautious {
		s.log.Warn("the process has died several times in a row; handlers run one at a time to find out why")
	}
	s.scheduler.Alone(cautious)
}

// endProbations clears the partitions that have got going, or all of them, and
// returns those to full speed in which running alone has found nothing.
func (s *session) endProbations(all bool) {
	_, owners := s.leases()
	for lease, p := range owners {
		p.mu.Lock()
		before, crashes := p.crashes, p.crashes
		switch age := time.Since(p.since); {
		case all || p.earlyOpen == 0 && (p.earlyTaken == earlyJobs || age > settlingTime):
			crashes = 0
		case len(p.suspects) == 0 && age > leastCaution && s.runsAlone.Load()-p.runsBefore >= int64(s.Concurrency):
			crashes = min(crashes, crashesBeforeCaution-1)
		}
		p.mu.Unlock()
		if crashes < before && lease.SetCrashes(crashes) == nil {
			p.mu.Lock()
			p.crashes = crashes
			p.mu.Unlock()
			s.reviewCaution()
		}
	}
}

// acquit notes that the process has outlived the job's run.
func (p *partition) acquit(j *job) error {
	p.mu.Lock()
	p.suspects = slices.DeleteFunc(p.suspects, func(offset int64) bool { return offset == j.Record.Offset })
	p.mu.Unlock()
	return p.lease.Acquit(j.Record.Offset)
}

// suspect notes that the job is about to run alone. It reports false if the job
// has been dealt with instead.
func (e *Engine) suspect(j *job) bool {
	p := j.partition
	deaths, err := p.lease.Suspect(j.Record.Offset)
	switch {
	case err != nil:
		e.abandon(j)
	case deaths >= deathsAlone:
		e.settle(j, j.Condemn(fmt.Errorf(
			"the process died %d times while it handled this message and no other; the handler was not run again", deaths)))
		p.session.culpritFound.Store(true)
	default:
		return true
	}
	return false
}
