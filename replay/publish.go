package replay

import (
	"context"
	"sync"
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

// publish sends the plans' records and ends their audit rows. Keys go side by
// side, and a failure stops the rest of its key.
func (s *Service) publish(ctx context.Context, plans []*plan) {
	byKey := map[string][]*plan{}
	ended := make([]*journal.Resend, len(plans))
	for i, p := range plans {
		byKey[string(p.record.Key)], ended[i] = append(byKey[string(p.record.Key)], p), &p.resend
	}
	publishing, cancel := context.WithTimeout(ctx, broker.PublishTimeout)
	defer cancel()
	var keys sync.WaitGroup
	for _, queue := range byKey {
		keys.Go(func() {
			var err error
			for _, p := range queue {
				var own error // nil for a record that was not tried
				if err == nil {
					err = s.config.Broker.Publish(publishing, p.record)
					own = err
				}
				if conclude(&p.resend, err); err != nil {
					p.err = publishFailure(p.resend, own)
					s.log.ErrorContext(ctx, "a resend was not published", "message_id", p.resend.MessageID, "error", p.resend.Error)
				}
			}
		})
	}
	keys.Wait()
	if err := s.db.EndResends(ctx, ended); err != nil { // RSD-11
		s.log.WarnContext(ctx, "resends stay REQUESTED for now: their audit rows could not be updated", "count", len(ended), "error", err)
	}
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
