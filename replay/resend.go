package replay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/recovery"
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
	// NewRequest gives those steps new idempotency keys.
	NewRequest bool
	// Payload, unless nil, is sent in place of the stored one. It is
	// encrypted first if the integration has keys.
	Payload []byte
	// Supersede replaces a different resend that is still in flight.
	Supersede bool
	// LeaveOvertaken keeps it from running if a newer message of its key has completed by its turn.
	LeaveOvertaken bool

	// guard, if set, is given the locked message, and may refuse.
	guard func(*recovery.Message) error
	// digest identifies Payload in the audit.
	digest string
	// published means that the correction came as a publish under a known id.
	published bool
}

// Receipt says that a resend was published, not that it was processed.
type Receipt struct {
	// MessageID is the id that the record carries.
	MessageID   string
	Integration string
	Topic       string
	Attempt     int32
	ReplayID    uuid.UUID
	Through     api.Way
	// LostHeaders names the credential-like headers that it goes without.
	LostHeaders []string
}

// Result is what became of one [Request].
type Result struct {
	Receipt Receipt
	Err     error
}

// Resend sends a message again as its next attempt (RSD-1 to RSD-13), through Kafka
// or through the journal.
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
	plans := s.plan(ctx, actor, s.route(ctx), requests)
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
			r := &p.resend
			results[i].Receipt = Receipt{p.messageID, s.config.Integration, r.Topic, r.Attempt, r.ReplayID, r.Way(), r.LostHeaders}
		}
	}
	return results
}

// plan audits the requests as REQUESTED, even if ctx ends. The caller goes on to
// [Service.publish] and [Service.endResends].
func (s *Service) plan(ctx context.Context, actor Actor, route route, requests []Request) []*plan {
	plans := make([]*plan, len(requests))
	for i, request := range requests {
		plans[i] = &plan{request: request, route: route}
		plans[i].err = s.checkRequest(&plans[i].request)
	}
	s.request(context.WithoutCancel(ctx), actor.storable(), slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.err != nil }))
	return plans
}

// plan is a request on its way.
type plan struct {
	request   Request
	route     route
	messageID string
	resend    model.Resend
	outgoing
	// repeat means that resend is an earlier, identical request's.
	repeat     bool
	supersedes []*model.Resend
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
	case r.NewRequest && len(r.RedoSteps) == 0:
		return refuse(CodeBadRequest, "newRequest is for the steps in redoSteps, which names none.")
	case r.Payload != nil || r.NewRequest:
		return s.needOperations()
	}
	return s.Ready()
}

// request commits the REQUESTED rows, or gives a plan its refusal.
func (s *Service) request(ctx context.Context, actor Actor, plans []*plan) {
	if len(plans) == 0 {
		return
	}
	err := s.withRereads(ctx, func(known rereads) error {
		return s.change(ctx, func(c *journal.Change) ([]recovery.Action, error) { return s.writePlans(c, actor, plans, known) })
	})
	if recovery.IsClosedToResend(err) {
		err = errClosed
	}
	if err != nil {
		for _, p := range plans {
			p.err = err
		}
	}
}

func (s *Service) writePlans(c *journal.Change, actor Actor, plans []*plan, known rereads) ([]recovery.Action, error) {
	ids := make([]string, len(plans))
	for i, p := range plans {
		ids[i] = p.request.MessageID
	}
	all, err := recovery.Lock(c, s.journalIDs(ids))
	if err != nil {
		return nil, err
	}
	var requested, superseded []*model.Resend
	var actions []recovery.Action
	var missing rereadNeeded
	heldUp := false
	for _, p := range plans {
		if *p = (plan{request: p.request, route: p.route, err: errUnpublished}); !heldUp {
			p.err = s.decide(c, p, all, actor, known)
			heldUp = errors.Is(p.err, errUnpublished)
		}
		if needed, ok := errors.AsType[rereadNeeded](p.err); ok {
			missing = append(missing, needed...)
		}
		if p.err != nil || p.repeat {
			continue
		}
		for _, r := range p.supersedes {
			action := actor.did(recovery.ActionSupersede, r.MessageID, r.Attempt)
			action.ReplayID = r.ReplayID
			actions = append(actions, action)
		}
		action := actor.did(recovery.ActionResend, p.resend.MessageID, p.resend.Attempt)
		action.ReplayID, action.ResendDetail = p.resend.ReplayID, p.resend.ResendDetail
		if p.request.published {
			correction := actor.did(recovery.ActionPublishCorrection, p.resend.MessageID, 0)
			correction.PayloadSHA256 = p.resend.PayloadSHA256
			actions = append(actions, correction)
		}
		actions, requested, superseded = append(actions, action), append(requested, &p.resend), append(superseded, p.supersedes...)
	}
	if len(missing) > 0 {
		return nil, missing
	}
	if err := recovery.RequestResends(c, requested); err != nil {
		return nil, err
	}
	return actions, recovery.SupersedeResends(c, superseded)
}
