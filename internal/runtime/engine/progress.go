package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/runtime/health"
)

// openTransactionAge is half of a producer's default transaction timeout.
const openTransactionAge = 30 * time.Second

// progress is where a partition stands in Kafka, and what has not moved. It is under partition.mu.
type progress struct {
	// start and end are the partition's bounds. Records from readable on lie behind a
	// transaction that is still open.
	start, readable, end int64

	// These watch the first record of that transaction, the oldest message in memory, and the
	// next record to be read.
	transaction, oldest, next standstill
}

// standstill knows for how long a value has stayed the same.
type standstill struct {
	value int64
	since time.Time
}

// observe returns that time. It starts anew whenever the value does not matter.
func (s *standstill) observe(value int64, matters bool) time.Duration {
	switch {
	case !matters:
		*s = standstill{}
		return 0
	case s.since.IsZero() || value != s.value:
		*s = standstill{value, time.Now()}
	}
	return time.Since(s.since)
}

// readBounds asks Kafka where the owned partitions begin and end.
func (s *session) readBounds(ctx context.Context) error {
	c := &s.engine.config
	var topics []string
	for _, p := range s.owned() {
		if p.topic.misses == 0 && !p.topic.gone.Load() { // one that is closed to us would fail the whole request
			topics = append(topics, p.name.topic)
		}
	}
	if len(topics) == 0 {
		return nil
	}
	slices.Sort(topics)
	topics = slices.Compact(topics)
	starts, err := c.Broker.Admin().ListStartOffsets(ctx, topics...)
	if err != nil {
		return err
	}
	// In this order, records that arrive in between are not taken for an open transaction's.
	ends, endsErr := c.Broker.Admin().ListEndOffsets(ctx, topics...)
	stable, stableErr := c.Broker.Admin().ListCommittedOffsets(ctx, topics...)
	for _, p := range s.owned() {
		start, _ := starts.Lookup(p.name.topic, p.name.number)
		end, hasEnd := ends.Lookup(p.name.topic, p.name.number)
		readable, hasReadable := stable.Lookup(p.name.topic, p.name.number)
		if hasEnd && hasReadable && end.Err == nil && readable.Err == nil {
			p.mu.Lock()
			p.progress.start, p.progress.readable, p.progress.end = start.Offset, readable.Offset, max(end.Offset, readable.Offset)
			p.mu.Unlock()
		}
	}
	return errors.Join(endsErr, stableErr)
}

// lag counts from the oldest unfinished record to the end.
func (p *partition) lag() api.Partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := &p.progress
	lag := max(0, at.end-max(at.start, p.tracker.Watermark()))
	return api.Partition{
		Topic: p.name.topic, Number: p.name.number, Offset: new(p.tracker.Watermark()),
		Lag: lag, BehindTransaction: min(lag, at.end-at.readable),
	}
}

// reasons returns why the partition does not move. explained means that the engine has a
// reason for that already.
func (p *partition) reasons(explained bool) (reasons []api.Reason) {
	e := p.engine
	oldest := p.tasks.oldestMessage()
	var rank uint64
	if oldest != nil {
		rank = oldest.scheduled.Rank
	}
	// Polling goes on only while the buffer has room.
	wantsRecords := !explained && oldest == nil && e.buffer.Used() < e.buffer.Budget()/2

	p.mu.Lock()
	at := &p.progress
	next, readable, end := max(at.start, p.tracker.Next()), at.readable, at.end
	openFor := at.transaction.observe(readable, readable < end)
	stuckFor := at.oldest.observe(int64(rank), oldest != nil && !explained)
	// Aborted records are passed only at their marker, which an open transaction can hide.
	unreadFor := at.next.observe(next, wantsRecords && next < readable && openFor < openTransactionAge)
	p.mu.Unlock()

	add := func(code api.ReasonCode, lasted time.Duration, format string, args ...any) {
		reason := health.New(code, "Partition %d of topic %s %s", p.name.number, p.name.topic, fmt.Sprintf(format, args...))
		reason.Subject = fmt.Sprintf("%s/%d", p.name.topic, p.name.number)
		reason.Since = time.Now().Add(-lasted)
		reasons = append(reasons, reason)
	}
	if openFor >= openTransactionAge {
		add(api.ReasonOpenTransaction, openFor, "cannot be read from offset %d on, because a producer has left a transaction open. "+
			"Records that wait for it: %d.", readable, end-readable)
	}
	if unreadFor >= health.StuckAfter {
		add(api.ReasonPartitionUnread, unreadFor, "has %d records from offset %d on, and Kafka delivers none of them.", readable-next, next)
	}
	if stuckFor >= health.StuckAfter && !oldest.isStuck() {
		reasons = append(reasons, health.Stuck(api.ReasonRecordStuck, e.explain(oldest)))
	}
	return reasons
}
