//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

const (
	jobGap = time.Second
	// A resend's reason lets the operator find it in the timeline if no answer came.
	draftReason = "draft"
	finalReason = "final"
)

// resendDeadLetters follows each dead letter whose fate needs a resend.
func (o *operator) resendDeadLetters(ctx context.Context, dlq *kgo.Client) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { o.startJobs(ctx) })
	seen := map[int32]bool{}
	for ctx.Err() == nil {
		for _, letter := range dlq.PollFetches(ctx).Records() {
			s, err := readScript(letter.Value)
			if !assert.NoError(o.t, err) || !s.Fate.resent() || seen[s.Message] {
				continue
			}
			seen[s.Message] = true
			following.Go(func() {
				o.follow(ctx, string(letter.Key), s)
				o.followed.Add(1)
			})
		}
	}
}

func (o *operator) follow(ctx context.Context, id string, s script) {
	o.watch(ctx, id, func(m api.MessageDetail) bool { return m.Status == contract.StatusDLQ || m.Attempt > 1 })
	if s.Fate.superseded() {
		draft := resendOf(s, Draft, draftReason)
		o.watch(ctx, id, func(m api.MessageDetail) bool { return lastResend(m).Reason == draftReason || o.resend(ctx, id, draft) })
	}
	if s.Fate == SupersededLate {
		o.watch(ctx, id, func(m api.MessageDetail) bool {
			return o.target.sawDraft(s.Message) || m.Attempt > 1 && m.Status != contract.StatusReceived
		})
	}
	o.watch(ctx, id, func(m api.MessageDetail) bool { return o.complete(ctx, id, s, m) })
}

// complete takes the next step towards completing a message with its final payload.
// It reports whether there is no more to do, and leaves the verdict to the checker.
func (o *operator) complete(ctx context.Context, id string, s script, m api.MessageDetail) bool {
	last := lastResend(m)
	sent := last.Attempt > 0 && last.Reason != draftReason
	replacementFailed := sent && m.Status == contract.StatusDLQ && s.Fate.superseded() && len(last.RedoSteps) == 0
	switch {
	case sent && (m.Attempt < last.Attempt || m.Status == contract.StatusReceived):
		return false
	case sent && !replacementFailed, m.Status == contract.StatusCompleted && !s.Fate.superseded():
		return true
	case s.Fate == MendedInBulk:
		o.wantsJob.Store(true)
		return false
	}
	request := resendOf(s, s.Fate.finalRevision(), finalReason)
	request.Supersede = s.Fate.superseded()
	if replacementFailed || m.Status == contract.StatusCompleted {
		request.RedoSteps = []string{"1"}
	}
	o.resend(ctx, id, request)
	return false
}

func resendOf(s script, revision Revision, reason string) (request api.ResendRequest) {
	request.Reason = reason
	if revision != Original {
		s.Revision = revision
		request.CorrectedPayloadBase64 = s.value()
	}
	return request
}

// lastResend returns the newest that has neither failed nor been superseded, if any.
func lastResend(m api.MessageDetail) api.Resend {
	for _, event := range slices.Backward(m.Timeline) {
		if event.Resend != nil && event.Resend.Status != contract.ResendFailed {
			return *event.Resend
		}
	}
	return api.Resend{}
}

// watch reads a message until done returns true or ctx ends.
func (o *operator) watch(ctx context.Context, id string, done func(api.MessageDetail) bool) {
	for lasts := true; lasts; lasts = every(ctx, operatorGap) {
		var m api.MessageDetail
		status, body := ask(ctx, o.anyReplica(), http.MethodGet, "messages/"+id, nil)
		if status == http.StatusOK && assert.NoError(o.t, json.Unmarshal(body, &m)) && done(m) {
			return
		}
	}
}

// resend reports whether a replica confirmed the request.
func (o *operator) resend(ctx context.Context, id string, request api.ResendRequest) bool {
	receipt, confirmed := post[api.ResendReceipt](ctx, o, "messages/"+id+"/", "resend", request)
	if confirmed {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.ways[receipt.Through]++
	}
	return confirmed
}

// startJobs resends in bulk. Where keys move on, most dead letters are overtaken.
func (o *operator) startJobs(ctx context.Context) {
	request := api.BulkRequest{Action: api.BulkResend, Filter: api.Filter{Error: errForBulk.Error()}, Unthrottled: true}
	if !o.holdKey {
		request.LeaveOvertaken = new(false)
	}
	for every(ctx, jobGap) {
		if o.wantsJob.Swap(false) {
			post[api.Job](ctx, o, "integrations/"+o.name+"/", "jobs", request)
		}
	}
}

func post[Answer any, Request api.ResendRequest | api.BulkRequest](
	ctx context.Context, o *operator, folder, route string, request Request,
) (answer Answer, confirmed bool) {
	sent, err := json.Marshal(request)
	assert.NoError(o.t, err)
	status, body := ask(ctx, o.anyReplica(), http.MethodPost, folder+route, sent)
	if !o.tally(folder, route, status, body) {
		return answer, false
	}
	assert.NoError(o.t, json.Unmarshal(body, &answer))
	return answer, true
}
