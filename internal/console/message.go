package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/replay"
)

// messageRoute is the API's path for the message that the page is about.
func (pr *pageRequest) messageRoute(suffix string, pairs ...string) string {
	query := pr.r.URL.Query()
	return link("/messages/"+url.PathEscape(query.Get("id"))+suffix, append(pairs, "integration", query.Get("integration"))...)
}

type messagePage struct {
	frame
	M api.MessageDetail
	// Payload is set only when it was asked for, since each read is audited.
	Payload *payloadView
	// ErrorBodies too are set only when they were asked for.
	ErrorBodies []api.ErrorBody
	Draft       *draft
	// Form is what was sent, if it was refused.
	Form url.Values
}

// Self is the message's URL with only these parameters.
func (p messagePage) Self(pairs ...string) string {
	return messageLink(p.M.Integration, p.M.JournalID, pairs...)
}

// Delivered lists the steps that a resend passes over unless it is told to redo them.
func (p messagePage) Delivered() []api.Step {
	return slices.DeleteFunc(slices.Clone(p.M.Steps), func(s api.Step) bool { return s.Status != contract.StepDelivered })
}

// Redo reports whether a refused form had the step ticked.
func (p messagePage) Redo(key string) bool { return slices.Contains(p.Form["redo"], key) }

// InFlight reports whether a resend was refused because of an earlier one.
func (p messagePage) InFlight() bool {
	return p.Refusal != nil && p.Refusal.Code == string(replay.CodeResendInFlight)
}

// LostHeaders are those that the latest resend went without.
func (p messagePage) LostHeaders() []string {
	for _, event := range p.M.Timeline {
		if event.Resend != nil {
			return event.Resend.LostHeaders
		}
	}
	return nil
}

// ErrorBodyOf returns the answer on which a step of an attempt failed, or nil if that was not read.
func (p messagePage) ErrorBodyOf(attempt int32, step api.Step) *api.ErrorBody {
	if i := slices.IndexFunc(p.ErrorBodies, func(b api.ErrorBody) bool { return b.IsOf(attempt, step) }); i >= 0 {
		return &p.ErrorBodies[i]
	}
	return nil
}

// Waits reports whether the message is parked in that state.
func (p messagePage) Waits(state string) bool { return p.M.Queue != nil && p.M.Queue.State == state }

func (pr *pageRequest) message() error { return pr.showMessage(nil) }

// showMessage keeps what was typed into a form that was refused.
func (pr *pageRequest) showMessage(refused error) error {
	if pr.r.URL.Query().Get("id") == "" {
		return badInput("The address has no message id.")
	}
	m, err := pr.detail()
	if err != nil {
		return cmp.Or(refused, err)
	}
	slices.Reverse(m.Timeline)
	page := messagePage{frame: pr.frame(m.MessageID, "messages"), M: m, Form: pr.r.PostForm, Draft: draftOf(pr.r.PostForm)}
	page.LiveURL = page.Self()
	page.LiveEvery = refreshEvery
	if view := pr.r.FormValue("view"); view != "" && refused == nil {
		var payload api.Payload
		payload, refused = pr.payload()
		if refused == nil && view == "edit" && !contract.IsSealed(payload.Bytes) {
			page.Draft, refused = newDraft(payload)
		} else if refused == nil {
			page.Payload = viewOf(payload, view)
		}
	}
	if pr.r.FormValue("answers") != "" && refused == nil {
		var kept api.ErrorBodies
		kept, refused = call[api.ErrorBodies](pr, http.MethodGet, pr.messageRoute("/error-bodies"), nil)
		page.ErrorBodies = kept.Bodies
	}
	page.Refusal = pr.explain(refused)
	return pr.render("message", page)
}

func (pr *pageRequest) detail() (api.MessageDetail, error) {
	return call[api.MessageDetail](pr, http.MethodGet, pr.messageRoute(""), nil)
}

func (pr *pageRequest) payload() (api.Payload, error) {
	return call[api.Payload](pr, http.MethodGet, pr.messageRoute("/payload", pr.formPairs("attempt")...), nil)
}

// download never lets the browser interpret the payload, whatever its content type.
func (pr *pageRequest) download() error {
	payload, err := pr.payload()
	if err != nil {
		return err
	}
	pr.w.Header().Set("Content-Type", "application/octet-stream")
	pr.w.Header().Set("Content-Disposition", `attachment; filename="payload.bin"`)
	_, _ = pr.w.Write(payload.Bytes) // it fails only if the browser has gone
	return nil
}

func (pr *pageRequest) changeMessage() (err error) {
	action := pr.r.PostFormValue("do")
	notice := action
	switch route := pr.messageRoute("/" + action); action {
	case "resend":
		notice, err = pr.resend()
	case "comments":
		_, err = post[api.MessageReceipt](pr, route, api.CommentRequest{Text: pr.r.PostFormValue("comment")})
	case "skip", "handoff/complete", "handoff/fail":
		_, err = post[api.MessageReceipt](pr, route, pr.requester())
	default:
		return badInput("The form does not say what to do.")
	}
	if err != nil {
		return pr.showMessage(err)
	}
	query := pr.r.URL.Query()
	return pr.redirect(messageLink(query.Get("integration"), query.Get("id"), "done", notice))
}
