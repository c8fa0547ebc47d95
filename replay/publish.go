package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

const (
	// abandonedAfter is the age at which nobody is still publishing a REQUESTED row.
	abandonedAfter = broker.PublishTimeout + 5*time.Second
	// lookAgain is the pause while waiting for another party's write.
	lookAgain = 50 * time.Millisecond
)

// publish sends the records of the plans that were requested at that time, even
// if ctx ends. A failure stops the rest of its key, and no other. A record that is
// too large stops nothing, since no later try would get it in.
func (s *Service) publish(ctx context.Context, plans []*plan, requested time.Time) {
	publishing, cancel := context.WithDeadline(context.WithoutCancel(ctx), requested.Add(broker.PublishTimeout))
	defer cancel()
	stopped := map[string]bool{} // by key
	for next := unsent(plans); len(next) > 0; next = unsent(next) {
		for i, err := range s.send(publishing, next) {
			p, key := next[i], string(next[i].record.Key)
			if errors.Is(err, broker.ErrNotSent) {
				if stopped[key] || publishing.Err() != nil {
					p.conclude(err)
				}
				continue
			}
			if p.conclude(err); err != nil {
				s.log.ErrorContext(ctx, "a resend was not published", "message_id", string(p.resend.MessageID), "error", p.resend.Error)
			}
			if err != nil && !errors.Is(err, broker.ErrTooLarge) {
				stopped[key] = true
			}
		}
	}
}

// unsent returns the plans that are audited and have yet to be published.
func unsent(plans []*plan) []*plan {
	return slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.err != nil || !p.is(contract.ResendRequested) })
}

// is reports whether the plan has a resend of its own with that status.
func (p *plan) is(status contract.ResendStatus) bool { return !p.repeat && p.resend.Status == status }

func (p *plan) conclude(err error) {
	if conclude(&p.resend, err); err != nil {
		p.err = publishFailure(p.resend, err)
	}
}

// endResends says in the audit rows what became of the publishes, in one
// transaction, even if ctx ends.
func (s *Service) endResends(ctx context.Context, plans []*plan) {
	var ended []*model.Resend
	for _, p := range plans {
		// The inbox has ended the row of a resend that it took. A correction's copy is still to be dropped.
		queued := p.resend.ThroughJournal && p.resend.Correction == nil
		if p.is(contract.ResendPublished) && !queued || p.is(contract.ResendFailed) {
			ended = append(ended, &p.resend)
		}
	}
	if err := recovery.EndResends(context.WithoutCancel(ctx), s.db, ended); err != nil { // RSD-11
		s.log.WarnContext(ctx, "resends stay REQUESTED for now: their audit rows could not be updated", "count", len(ended), "error", err)
	}
}

// send takes the plans, which have one route, on their way.
func (s *Service) send(ctx context.Context, plans []*plan) []error {
	if plans[0].resend.ThroughJournal {
		queued := make([]recovery.Queued, len(plans))
		for i, p := range plans {
			queued[i] = recovery.Queued{ReplayID: p.resend.ReplayID, Stored: p.stored, Size: p.record.Size(), Single: s.lease == nil}
		}
		return slices.Repeat([]error{recovery.QueueResends(ctx, s.db, queued)}, len(plans))
	}
	if err := s.confirm(ctx, plans[0].route); err != nil {
		return slices.Repeat([]error{err}, len(plans))
	}
	if len(plans) == 1 { // it does not wait its turn behind a job's batch
		return []error{s.config.Broker.Publish(ctx, plans[0].record)}
	}
	return s.config.Broker.PublishAll(ctx, len(plans), func(i int) contract.Record { return plans[i].record })
}

// conclude sets the status that follows from the outcome of a publish.
func conclude(r *model.Resend, err error) {
	r.Status = contract.ResendPublished
	if err != nil {
		r.Status, r.Error = contract.ResendFailed, contract.ErrorText(err.Error())
	}
}

func publishFailure(r model.Resend, cause error) error {
	return &Error{Code: CodePublishFailed, Message: r.Error, ReplayID: r.ReplayID, cause: cause}
}

// awaitPublish gives a repeat the answer that the first request gets.
func (s *Service) awaitPublish(ctx context.Context, r model.Resend) error {
	for r.Status == contract.ResendRequested {
		if backoff.Sleep(ctx, lookAgain) != nil {
			return inFlightRefusal(&r, "Its publish was interrupted, and will be finished without another request.")
		}
		now, _, err := recovery.ReadResend(ctx, s.db, r.ReplayID)
		if err == nil {
			r = now
		} else if ctx.Err() == nil {
			return err
		}
	}
	if r.Status != contract.ResendPublished {
		return publishFailure(r, nil)
	}
	return nil
}
