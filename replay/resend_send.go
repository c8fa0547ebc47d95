package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

const (
	// AbandonedAfter is the age at which nobody is still publishing a REQUESTED row.
	AbandonedAfter = broker.PublishTimeout + 5*time.Second
	// pollInterval is the pause while waiting for another party's write.
	pollInterval = 50 * time.Millisecond
)

// Send sends the audited records, each key's in order, even if ctx ends. A failure stops
// the rest of its key, and no other. A record that is too large stops nothing, since no
// later try would get it in.
func (b *ResendBatch) Send(ctx context.Context) {
	sending, cancel := context.WithDeadline(context.WithoutCancel(ctx), b.auditedAt.Add(broker.PublishTimeout))
	defer cancel()
	type topicKey struct{ topic, key string }
	stopped := map[topicKey]bool{}
	for next := unsent(b.plans); len(next) > 0; next = unsent(next) {
		for i, err := range b.sendOnce(sending, next) {
			p, key := next[i], topicKey{next[i].record.Topic, string(next[i].record.Key)}
			if errors.Is(err, broker.ErrNotSent) {
				if stopped[key] || sending.Err() != nil {
					p.setResult(err)
				}
				continue
			}
			p.setResult(err)
			if err != nil {
				b.service.log.ErrorContext(ctx, "a resend was not published", "message_id", string(p.resend.MessageID), "error", p.resend.Error)
			}
			if err != nil && !errors.Is(err, broker.ErrTooLarge) {
				stopped[key] = true
			}
		}
	}
}

// sendOnce sends each plan's record by its route. It returns an error for each.
func (b *ResendBatch) sendOnce(ctx context.Context, plans []*plan) []error {
	var toJournal []*plan
	toKafka := map[string][]*plan{} // by topic
	for _, p := range plans {
		if p.resend.ThroughJournal {
			toJournal = append(toJournal, p)
		} else {
			toKafka[p.route.topic] = append(toKafka[p.route.topic], p)
		}
	}
	results := make(map[*plan]error, len(plans))
	note := func(sent []*plan, errs []error) {
		for i, p := range sent {
			results[p] = errs[i]
		}
	}
	if len(toJournal) > 0 { // first, since an outage of Kafka would use up the time
		note(toJournal, b.queue(ctx, toJournal))
	}
	for _, sent := range toKafka {
		note(sent, b.publish(ctx, sent))
	}
	errs := make([]error, len(plans))
	for i, p := range plans {
		errs[i] = results[p]
	}
	return errs
}

// queue puts the plans' records into the inbox, all or none.
func (b *ResendBatch) queue(ctx context.Context, plans []*plan) []error {
	queued := make([]recovery.Queued, len(plans))
	for i, p := range plans {
		queued[i] = recovery.Queued{ReplayID: p.resend.ReplayID, Stored: p.stored, Size: p.record.Size(), Single: b.single}
	}
	return slices.Repeat([]error{recovery.QueueResends(ctx, b.service.db, queued)}, len(plans))
}

// publish writes the records of plans that share a route to Kafka.
func (b *ResendBatch) publish(ctx context.Context, plans []*plan) []error {
	s := b.service
	if err := s.confirm(ctx, plans[0].route); err != nil {
		return slices.Repeat([]error{err}, len(plans))
	}
	if len(plans) == 1 { // unlike PublishAll, Publish does not wait behind a job's batch
		return []error{s.config.Broker.Publish(ctx, plans[0].record)}
	}
	return s.config.Broker.PublishAll(ctx, len(plans), func(i int) contract.Record { return plans[i].record })
}

// Withhold fails the resends of a later batch without sending them, and adds them to b,
// so that Record ends both in one transaction. If only b's rows were ended, the later
// ones would count as interrupted and be published, ahead of b's failed resends.
func (b *ResendBatch) Withhold(later *ResendBatch) {
	for _, p := range unsent(later.plans) {
		p.setResult(broker.ErrNotSent)
	}
	b.plans = slices.Concat(b.plans, later.plans)
}

// Record marks the audit rows PUBLISHED or FAILED, in one transaction, even if ctx ends. It can be repeated.
func (b *ResendBatch) Record(ctx context.Context) {
	var ended []*model.Resend
	for _, p := range b.plans {
		// QueueResends has marked its rows already, but leaves the copy of a corrected payload to EndResends.
		marked := p.resend.ThroughJournal && p.resend.Correction == nil
		if p.is(contract.ResendPublished) && !marked || p.is(contract.ResendFailed) {
			ended = append(ended, &p.resend)
		}
	}
	if err := recovery.EndResends(context.WithoutCancel(ctx), b.service.db, ended); err != nil { // RSD-11
		b.service.log.WarnContext(ctx, "resends stay REQUESTED for now: their audit rows could not be updated", "count", len(ended), "error", err)
	}
}

// unsent returns the plans that are audited and have yet to be published.
func unsent(plans []*plan) []*plan {
	return slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.err != nil || !p.is(contract.ResendRequested) })
}

// is reports whether the plan has a resend of its own with that status.
func (p *plan) is(status contract.ResendStatus) bool { return !p.repeat && p.resend.Status == status }

// setResult notes what came of sending the plan's record.
func (p *plan) setResult(err error) {
	setStatus(&p.resend, err)
	if err != nil {
		p.err = publishFailure(p.resend, err)
	}
}

// setStatus sets the status that follows from the result of a publish.
func setStatus(r *model.Resend, err error) {
	r.Status = contract.ResendPublished
	if err != nil {
		r.Status, r.Error = contract.ResendFailed, contract.ErrorText(err.Error())
	}
}

func publishFailure(r model.Resend, cause error) error {
	return &Error{Code: CodePublishFailed, Message: r.Error, ReplayID: r.ReplayID, cause: cause}
}
