package replay

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal"
)

// The limits on a request's RedoSteps. An idempotency key has at most 2,049 bytes.
const (
	maxRedoSteps     = 1000
	maxRedoStepBytes = 4096
	maxRedoBytes     = 256 << 10
)

// Request asks for one message to be resent.
type Request struct {
	MessageID string
	// RedoSteps names delivered steps that are to run again, by step id or
	// idempotency key. Blank entries are dropped. It may have 1,000 entries of
	// up to 4 KiB, and 256 KiB in all.
	RedoSteps []string
	// Payload, unless nil, is published in place of the stored one. It is
	// encrypted first if the integration has keys.
	Payload []byte
	// Supersede replaces a different resend that is still in flight.
	Supersede bool

	// guard, if set, is given the locked message, and may refuse.
	guard func(*journal.Message) error
	// digest identifies Payload in the audit.
	digest string
}

// Receipt says that a resend was published, not that it was processed.
type Receipt struct {
	// MessageID is the id that the record carries.
	MessageID   string
	Integration string
	Topic       string
	Attempt     int32
	ReplayID    uuid.UUID
}

// Result is what became of one [Request].
type Result struct {
	Receipt Receipt
	Err     error
}

// Resend publishes a message again as its next attempt (RSD-1 to RSD-13).
//
// A message has one resend in flight at most. An identical repeat gets the same
// receipt, and a different one is refused unless it supersedes. Once begun, a
// resend is seen through even if ctx ends.
func (s *Service) Resend(ctx context.Context, actor Actor, request Request) (Receipt, error) {
	result := s.ResendAll(ctx, actor, []Request{request})[0]
	return result.Receipt, result.Err
}

// ResendAll is Resend for a set, with one transaction for all. It returns a
// result for each request, and publishes each key's records in the order given.
// The set's payloads are in memory at once, so callers keep it to hundreds.
func (s *Service) ResendAll(ctx context.Context, actor Actor, requests []Request) []Result {
	plans := s.plan(ctx, actor, requests)
	s.publish(ctx, plans, time.Now())
	s.endResends(ctx, plans)

	ctx, cancel := context.WithTimeout(ctx, abandonedAfter)
	defer cancel()
	results := make([]Result, len(plans))
	for i, p := range plans {
		if p.err == nil && p.repeat {
			p.err = s.awaitPublish(ctx, p.resend)
		}
		if results[i].Err = p.err; p.err == nil {
			results[i].Receipt = Receipt{p.messageID, s.config.Integration, p.resend.Topic, p.resend.Attempt, p.resend.ReplayID}
		}
	}
	return results
}

// plan audits the requests as REQUESTED, even if ctx ends. The caller goes on to
// [Service.publish] and [Service.endResends].
func (s *Service) plan(ctx context.Context, actor Actor, requests []Request) []*plan {
	plans := make([]*plan, len(requests))
	for i, request := range requests {
		plans[i] = &plan{request: request}
		plans[i].err = s.checkRequest(&plans[i].request)
	}
	s.request(context.WithoutCancel(ctx), actor.storable(), slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.err != nil }))
	return plans
}

// plan is a request on its way.
type plan struct {
	request   Request
	messageID string
	resend    journal.Resend
	record    contract.Record
	// repeat means that resend is an earlier, identical request's.
	repeat     bool
	supersedes []*journal.Resend
	err        error
}

func (s *Service) checkRequest(r *Request) error {
	r.RedoSteps = slices.DeleteFunc(slices.Clone(r.RedoSteps), func(step string) bool { return strings.TrimSpace(step) == "" })
	longest, total := 0, 0
	for _, step := range r.RedoSteps {
		longest, total = max(longest, len(step)), total+len(step)
	}
	switch {
	case len(r.RedoSteps) > maxRedoSteps:
		return refuse(CodeBadRequest, "redoSteps names %d steps, over the limit of %d.", len(r.RedoSteps), maxRedoSteps)
	case longest > maxRedoStepBytes:
		return refuse(CodeBadRequest, "A step to redo has a name of %d bytes, over the limit of %d.", longest, maxRedoStepBytes)
	case total > maxRedoBytes:
		return refuse(CodeBadRequest, "redoSteps has %d bytes in all, over the limit of %d.", total, maxRedoBytes)
	case slices.ContainsFunc(r.RedoSteps, func(step string) bool { return !isStorable(step) }):
		return refuse(CodeBadRequest, "A step to redo has a NUL or invalid UTF-8 in its name.")
	case r.Payload != nil:
		return s.needOwnTables()
	}
	return s.Ready()
}

// request commits the REQUESTED rows, or gives a plan its refusal.
func (s *Service) request(ctx context.Context, actor Actor, plans []*plan) {
	if len(plans) == 0 {
		return
	}
	err := s.withRereads(ctx, func(known rereads) error {
		return s.change(ctx, func(c *journal.Change) ([]journal.Action, error) { return s.writePlans(c, actor, plans, known) })
	})
	if journal.IsClosedToResend(err) {
		err = errClosed
	}
	if err != nil {
		for _, p := range plans {
			p.err = err
		}
	}
}

func (s *Service) writePlans(c *journal.Change, actor Actor, plans []*plan, known rereads) ([]journal.Action, error) {
	ids := make([]string, len(plans))
	for i, p := range plans {
		ids[i] = p.request.MessageID
	}
	all, err := c.Lock(s.journalIDs(ids))
	if err != nil {
		return nil, err
	}
	var requested, superseded []*journal.Resend
	var actions []journal.Action
	var missing rereadNeeded
	heldUp := false
	for _, p := range plans {
		if *p = (plan{request: p.request, err: errUnpublished}); !heldUp {
			p.err = s.decide(p, all, actor, known)
			heldUp = errors.Is(p.err, errUnpublished)
		}
		if needed, ok := errors.AsType[rereadNeeded](p.err); ok {
			missing = append(missing, needed...)
		}
		if p.err != nil || p.repeat {
			continue
		}
		for _, r := range p.supersedes {
			action := actor.did(journal.ActionSupersede, r.MessageID, r.Attempt)
			action.ReplayID = r.ReplayID
			actions = append(actions, action)
		}
		action := actor.did(journal.ActionResend, p.resend.MessageID, p.resend.Attempt)
		action.ReplayID, action.PayloadSHA256 = p.resend.ReplayID, p.resend.PayloadSHA256
		actions, requested, superseded = append(actions, action), append(requested, &p.resend), append(superseded, p.supersedes...)
	}
	if len(missing) > 0 {
		return nil, missing
	}
	if err := c.RequestResends(requested); err != nil {
		return nil, err
	}
	return actions, c.SupersedeResends(superseded)
}

// decide fills in the plan, or returns its refusal.
func (s *Service) decide(p *plan, all journal.Messages, actor Actor, known rereads) error {
	m, err := s.find(all, p.request.MessageID)
	if err == nil && p.request.guard != nil {
		err = p.request.guard(m)
	}
	if err != nil {
		return err
	}
	request, err := s.withCorrectionSealed(p.request, m.Envelope.MessageID)
	if err != nil {
		return err
	}
	p.messageID, p.resend = m.Envelope.MessageID, s.newResend(m, actor, request)
	p.supersedes = inFlight(m)
	for _, earlier := range p.supersedes {
		if isRepeat(earlier, &p.resend) {
			p.resend, p.repeat = *earlier, true
			return nil
		}
	}
	if err := queuedRefusal(m); err != nil {
		return err
	}
	source, err := s.source(m, request.Payload, known)
	switch {
	case err != nil:
		return err
	case len(p.resend.RedoSteps) > 0 && !s.config.Ledger:
		return refuse(CodeNotReplayable, "Steps cannot be redone: the step outcome store is noop, so every step runs anyway.")
	case len(p.supersedes) > 0 && !p.request.Supersede:
		return inFlightRefusal(p.supersedes[0], "Wait for it, or set supersede to replace it.")
	case p.resend.Attempt <= m.Envelope.Attempt:
		return refuse(CodeNotReplayable, "Message has reached attempt %d, the highest there is.", math.MaxInt32)
	}
	p.record = s.resendRecord(m, source, &p.resend)
	m.Resends = append(m.Resends, p.resend) // the set may name the message again
	return nil
}

func (s *Service) newResend(m *journal.Message, actor Actor, request Request) journal.Resend {
	r := journal.Resend{
		ReplayID: newReplayID(), MessageID: m.ID, RequestedBy: actor.Name, Reason: actor.Reason,
		RedoSteps: request.RedoSteps, Topic: s.config.Topic, Status: contract.ResendRequested,
	}
	if request.Payload != nil {
		r.PayloadSHA256 = request.digest
		if s.config.Payloads.WithholdsPayload(request.Payload) == "" {
			r.Correction = request.Payload
		}
	}
	// A publish that failed may have arrived all the same, so its number is used
	// again only for the same payload.
	last := m.Envelope.Attempt
	for _, earlier := range m.Resends {
		if earlier.Status != contract.ResendFailed || earlier.Error == journal.SupersededResend || earlier.PayloadSHA256 != r.PayloadSHA256 {
			last = max(last, earlier.Attempt)
		}
	}
	r.Attempt = last + 1
	return r
}

// inFlight returns the message's resends that may yet be processed.
func inFlight(m *journal.Message) []*journal.Resend {
	var open []*journal.Resend
	for _, r := range m.Resends {
		if r.Status != contract.ResendFailed {
			open = append(open, &r)
		}
	}
	return open
}

// isRepeat is false for another adapter's REQUESTED row, which nobody may finish.
func isRepeat(earlier, r *journal.Resend) bool {
	return (earlier.Status == contract.ResendPublished || isOurs(earlier.ReplayID)) &&
		earlier.RequestedBy == r.RequestedBy && earlier.Reason == r.Reason && earlier.Topic == r.Topic &&
		earlier.PayloadSHA256 == r.PayloadSHA256 && slices.Equal(earlier.RedoSteps, r.RedoSteps)
}

func inFlightRefusal(r *journal.Resend, advice string) error {
	err := refuse(CodeResendInFlight, "A resend of this message (attempt %d) has not been processed yet. %s", r.Attempt, advice)
	err.ReplayID = r.ReplayID
	return err
}
