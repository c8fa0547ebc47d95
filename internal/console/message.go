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
func (v *visit) messageRoute(suffix string, pairs ...string) string {
	query := v.r.URL.Query()
	return link("/messages/"+url.PathEscape(query.Get("id"))+suffix, append(pairs, "integration", query.Get("integration"))...)
}

type messagePage struct {
	frame
	M api.MessageDetail
	// Payload is set only when it was asked for, since each read is audited.
	Payload *payloadView
	Draft   *draft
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
	return p.Trouble != nil && p.Trouble.Code == string(replay.CodeResendInFlight)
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

// Waits reports whether the message is parked in that state.
func (p messagePage) Waits(state string) bool { return p.M.Queue != nil && p.M.Queue.State == state }

func (v *visit) message() error { return v.showMessage(nil) }

// showMessage keeps what was typed into a form that was refused.
func (v *visit) showMessage(refused error) error {
	if v.r.URL.Query().Get("id") == "" {
		return badInput("The address has no message id.")
	}
	m, err := v.detail()
	if err != nil {
		return cmp.Or(refused, err)
	}
	slices.Reverse(m.Timeline)
	page := messagePage{frame: v.frame(m.MessageID, "messages"), M: m, Form: v.r.PostForm, Draft: draftOf(v.r.PostForm)}
	page.LiveURL, page.LiveEvery = page.Self(), refreshEvery
	if view := v.r.FormValue("view"); view != "" && refused == nil {
		var payload api.Payload
		if payload, refused = v.payload(); refused == nil && view == "edit" && !contract.IsSealed(payload.Bytes) {
			page.Draft = newDraft(payload.Bytes)
		} else if refused == nil {
			page.Payload = viewOf(payload, view)
		}
	}
	page.Trouble = v.explain(refused)
	return v.render("message", page)
}

func (v *visit) detail() (api.MessageDetail, error) {
	return call[api.MessageDetail](v, http.MethodGet, v.messageRoute(""), nil)
}

func (v *visit) payload() (api.Payload, error) {
	return call[api.Payload](v, http.MethodGet, v.messageRoute("/payload", v.passOn("attempt")...), nil)
}

// download never lets the browser interpret the payload, whatever its content type.
func (v *visit) download() error {
	payload, err := v.payload()
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", `attachment; filename="payload.bin"`)
	_, _ = v.w.Write(payload.Bytes) // nobody is left to tell
	return nil
}

func (v *visit) changeMessage() (err error) {
	action := v.r.PostFormValue("do")
	notice := action
	switch route := v.messageRoute("/" + action); action {
	case "resend":
		notice, err = v.resend()
	case "comments":
		_, err = post[api.MessageReceipt](v, route, api.CommentRequest{Text: v.r.PostFormValue("comment")})
	case "skip", "handoff/complete", "handoff/fail":
		_, err = post[api.MessageReceipt](v, route, v.requester())
	default:
		return badInput("The form does not say what to do.")
	}
	if err != nil {
		return v.showMessage(err)
	}
	query := v.r.URL.Query()
	return v.redirect(messageLink(query.Get("integration"), query.Get("id"), "done", notice))
}
