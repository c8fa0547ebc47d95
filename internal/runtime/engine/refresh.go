package engine

import (
	"encoding/binary"
	"maps"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/internal/runtime/delivery"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/writer"
)

// refreshLasts is how long facts that were read at a message's turn count as fresh.
const refreshLasts = 20 * time.Millisecond

// needsRefresh reports whether an operator could have changed what is to be done with
// the message since it was admitted. A new id has nothing to change, and a page is
// read as it is taken.
func (j *job) needsRefresh() bool {
	return j.Known != nil && (j.Envelope.Replay || j.page == nil && j.Known.CompletedAttempt == 0)
}

// refresh reads the job's facts again, and gives it a verdict if it is overtaken. It
// reports false if it has abandoned the job.
func (e *Engine) refresh(j *job) bool {
	p := j.partition
	findNewer := j.mayBeOvertaken() && (j.slot != nil || !p.isHeld(j.waitLane))
	if findNewer && p.isClear(j) {
		findNewer, j.notOvertaken = false, true
	}
	var err error
	if (findNewer || e.identities.hasOthers(j.identity)) && e.unwritten.of(j.waitLane).Load() > 0 {
		err = p.lease.Barrier().Wait()
	}
	var now writer.Refreshed
	start := time.Now()
	if err == nil {
		now, err = e.writer.Refresh(p.open, &j.Entry, findNewer)
	}
	if err != nil {
		e.abandon(j)
		return false
	}
	switch j.Known, j.refreshed = now.Known, time.Now(); {
	case now.Newer != "":
		j.verdict = new(delivery.OvertakenBy(now.Newer))
	case findNewer:
		j.notOvertaken = true
		p.noteClear(j, time.Since(start))
	}
	return true
}

// mayBeOvertaken is false for the repeat of a resend that has had its turn.
func (j *job) mayBeOvertaken() bool {
	resend := j.Resend()
	return resend != nil && resend.UnlessOvertaken && !j.notOvertaken && j.verdict == nil &&
		(j.page != nil || j.Known.LastAttempt < j.Envelope.Attempt)
}

// unwritten counts the outcomes that are submitted and not yet durable. Lanes share
// counters, so a count above zero may be another's.
type unwritten [1 << 14]atomic.Int32

func (u *unwritten) of(lane uuid.UUID) *atomic.Int32 {
	return &u[int(binary.BigEndian.Uint16(lane[14:]))%len(u)]
}

// clearance says that no message of a key which arrived after a certain one has
// completed. To find that out reads all that have not, so the next resend of the key
// goes by it: a job over many failures of one key would otherwise take quadratic time.
type clearance struct {
	after model.Arrival
	// until bounds what we can miss of other processes' writes.
	until time.Time
}

func (p *partition) isClear(j *job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, found := p.clearances[string(j.Record.Key)]
	return found && !j.Known.Arrival.Before(c.after) && time.Now().Before(c.until)
}

// noteClear keeps what was slow to find out, for 20 times as long as it took.
func (p *partition) noteClear(j *job, took time.Duration) {
	if j.Record.Key == nil || j.Known.Arrival.At.IsZero() || isSolo(j.waitLane) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearances[string(j.Record.Key)] = clearance{j.Known.Arrival, time.Now().Add(20 * took)}
	p.hasClearances.Store(true)
}

// noteCompletion follows a message that has completed, or that an outside job may complete.
func (p *partition) noteCompletion(j *job) {
	if !p.hasClearances.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch c, found := p.clearances[string(j.Record.Key)]; {
	case !found:
	case j.Resend() == nil || j.Known.Arrival.At.IsZero():
		delete(p.clearances, string(j.Record.Key))
	case c.after.Before(j.Known.Arrival):
		p.clearances[string(j.Record.Key)] = clearance{j.Known.Arrival, c.until}
	}
}

func (p *partition) dropOldClearances() {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.clearances, func(_ string, c clearance) bool { return now.After(c.until) })
	p.hasClearances.Store(len(p.clearances) > 0)
}
