package replay

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
)

// finisher finishes our own resends that were left REQUESTED. One walk visits
// each audit row as soon as it can count as abandoned; a second, further back,
// catches a row whose commit was slow.
type finisher struct {
	*Service
	walks []journal.Walk
}

func (f *finisher) round(ctx context.Context) (bool, error) {
	if f.walks == nil {
		now, err := f.db.Now(ctx)
		if err != nil {
			return false, err
		}
		const slowCommit = 5 * time.Minute
		f.walks = []journal.Walk{{Lag: abandonedAfter}, {After: now.Add(-slowCommit), Lag: slowCommit}}
	}
	return advance(f.walks, func(walk journal.Walk) (journal.Walk, error) {
		ids, next, err := recovery.RequestedResends(ctx, f.db, f.config.Integration, walk)
		for _, id := range ids {
			if err == nil && isOurs(id) {
				err = f.finish(ctx, id)
			}
		}
		return next, err
	})
}

// finish ends one audit row. An outage leaves it REQUESTED, to be tried again.
func (f *finisher) finish(ctx context.Context, id uuid.UUID) error {
	r, journalled, err := recovery.ReadResend(ctx, f.db, id)
	if err != nil || r.Status != contract.ResendRequested {
		return err
	}
	if !journalled {
		err = f.publishAgain(ctx, &r)
	}
	if err != nil && !isVerdict(err) {
		return err
	}
	conclude(&r, err)
	if err := recovery.EndResends(ctx, f.db, []*model.Resend{&r}); err != nil {
		return err
	}
	f.log.InfoContext(ctx, "finished an interrupted resend",
		"message_id", string(r.MessageID), "attempt", r.Attempt, "status", r.Status, "error", r.Error)
	return nil
}

// isVerdict tells a refusal, by us or by the broker, from an outage. Trying a
// refused resend for ever would hold up those behind it.
func isVerdict(err error) bool {
	return broker.Refused(err) || CodeOf(err) == CodeNotReplayable || CodeOf(err) == CodeNotFound
}

func (f *finisher) publishAgain(ctx context.Context, r *model.Resend) error {
	if r.PayloadSHA256 != "" && r.Correction == nil {
		return refuse(CodeNotReplayable, "The resend was interrupted, and policy forbade storing its corrected payload. Send it again.")
	}
	var m *recovery.Message
	err := f.db.Change(ctx, f.config.Integration, func(c *journal.Change) error {
		all, err := recovery.Lock(c, []model.ID{r.MessageID})
		if err == nil {
			m, err = f.find(all, string(r.MessageID))
		}
		return err
	})
	if err != nil {
		return err
	}
	if m.Envelope.Attempt >= r.Attempt {
		return refuse(CodeNotReplayable, "The resend was interrupted, and attempt %d has been processed since.", m.Envelope.Attempt)
	}
	p := &plan{route: f.route(ctx), resend: *r}
	if r.Topic != f.config.Topic || r.Way() != p.route.way && !p.route.unconfirmed {
		return refuse(CodeNotReplayable, "The resend was interrupted, and resends have gone another way since. Send it again.")
	}
	ctx, cancel := context.WithTimeout(ctx, broker.PublishTimeout)
	defer cancel()
	if p.route.unconfirmed && r.ThroughJournal {
		return errors.New("the input topic could not be described")
	}
	return f.withRereads(ctx, func(known rereads) error {
		source, err := f.source(m, r.Correction, known)
		if err == nil {
			p.outgoing, err = f.outgoing(m, source, r, p.route)
		}
		if err != nil {
			return err
		}
		return f.send(ctx, []*plan{p})[0]
	})
}
