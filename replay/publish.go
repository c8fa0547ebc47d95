package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/broker"
	"github.com/waybill-go/waybill/journal"
)

const (
	// abandonedAfter is the age at which nobody is still publishing a REQUESTED row.
	abandonedAfter = broker.PublishTimeout + 5*time.Second
	// lookAgain is the pause while waiting for another party's write.
	lookAgain = 50 * time.Millisecond
)

// publish sends the records of the plans that were requested at that time, and
// ends their audit rows, even if ctx ends. A failure stops the rest of its key,
// and no other. heldUp, unless nil, fails them all unsent.
func (s *Service) publish(ctx context.Context, plans []*plan, requested time.Time, heldUp error) {
	ctx = context.WithoutCancel(ctx)
	publishing, cancel := context.WithDeadline(ctx, requested.Add(broker.PublishTimeout))
	defer cancel()
	var ended []*journal.Resend
	stopped := map[string]error{} // by key
	// own is nil for a record that was not tried.
	end := func(p *plan, err, own error) {
		conclude(&p.resend, err)
		if ended = append(ended, &p.resend); err != nil {
			p.err, stopped[string(p.record.Key)] = publishFailure(p.resend, own), err
			s.log.ErrorContext(ctx, "a resend was not published", "message_id", p.resend.MessageID, "error", p.resend.Error)
		}
	}
	for unsent := slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.err != nil || p.repeat }); len(unsent) > 0; {
		next := slices.DeleteFunc(unsent, func(p *plan) bool {
			cause := cmp.Or(heldUp, stopped[string(p.record.Key)], publishing.Err())
			if cause != nil {
				end(p, cause, nil)
			}
			return cause != nil
		})
		unsent = nil
		for i, err := range s.send(publishing, next) {
			if errors.Is(err, broker.ErrNotSent) {
				unsent = append(unsent, next[i])
			} else {
				end(next[i], err, err)
			}
		}
	}
	if err := s.db.EndResends(ctx, ended); err != nil { // RSD-11
		s.log.WarnContext(ctx, "resends stay REQUESTED for now: their audit rows could not be updated", "count", len(ended), "error", err)
	}
}

// send keeps a single resend from waiting its turn behind a job's batch.
func (s *Service) send(ctx context.Context, plans []*plan) []error {
	if len(plans) == 1 {
		return []error{s.config.Broker.Publish(ctx, plans[0].record)}
	}
	return s.config.Broker.PublishAll(ctx, len(plans), func(i int) contract.Record { return plans[i].record })
}

// conclude sets the status that follows from the outcome of a publish.
func conclude(r *journal.Resend, err error) {
	r.Status = contract.ResendPublished
	if err != nil {
		r.Status, r.Error = contract.ResendFailed, contract.ErrorText(err.Error())
	}
}

func publishFailure(r journal.Resend, cause error) error {
	return &Error{Code: CodePublishFailed, Message: r.Error, ReplayID: r.ReplayID, cause: cause}
}

// awaitPublish gives a repeat the answer that the first request gets.
func (s *Service) awaitPublish(ctx context.Context, r journal.Resend) error {
	for r.Status == contract.ResendRequested {
		if backoff.Sleep(ctx, lookAgain) != nil {
			return inFlightRefusal(&r, "Its publish was interrupted, and will be finished without another request.")
		}
		now, _, err := s.db.ReadResend(ctx, r.ReplayID)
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
