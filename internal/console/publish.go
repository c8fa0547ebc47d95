package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/waybill-go/waybill/api"
)

type publishPage struct {
	frame
	Integration api.Integration
	// Form is what was sent, if it was refused.
	Form url.Values
	// Sent is the event that was just sent. It has only an id until it is journalled.
	Sent api.Message
}

// Foreign reports whether the event was refused because the input topic is not the integration's own.
func (p publishPage) Foreign() bool { return p.Trouble != nil && p.Trouble.Code == "FOREIGN_TOPIC" }

func (v *visit) publishForm() error { return v.showPublish(nil) }

func (v *visit) showPublish(refused error) error {
	name := v.r.PathValue("integration")
	integration, err := get[api.Integration](v, integrationPath(name))
	if err != nil {
		return err
	}
	page := publishPage{frame: v.frame("Send a test event", "overview"), Integration: integration, Form: v.r.PostForm}
	if id := page.Query.Get("sent"); id != "" {
		m, err := get[api.MessageDetail](v, "/messages/"+url.PathEscape(id), "integration", name)
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return err
		}
		if page.Sent = m.Message; err != nil || m.State == api.StateWaiting {
			page.Sent.MessageID, page.frame = id, page.live(time.Second)
		}
	}
	page.Trouble = v.explain(refused)
	return v.render("publish", page)
}

func (v *visit) publish() error {
	form, route := v.r.PostForm, integrationPath(v.r.PathValue("integration"))+"/publish"
	typed := draft{Text: form.Get("payload"), JSON: form.Has("json")}
	payload, err := typed.bytes()
	if err != nil {
		return v.showPublish(err)
	}
	request := api.PublishRequest{
		Type: strings.TrimSpace(form.Get("type")), Key: strings.TrimSpace(form.Get("key")),
		SourceSystem: "console", PayloadText: new(string(payload)),
	}
	if typed.JSON {
		request.ContentType = "application/json"
	}
	receipt, err := post[api.PublishReceipt](v, route, request)
	if err != nil {
		return v.showPublish(err)
	}
	return v.redirect(link(route, "done", "publish", "sent", receipt.MessageID, "type", request.Type))
}
