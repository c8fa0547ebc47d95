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
	// Registry says that the console has a schema registry to encode with.
	Registry bool
	// Sent is the event that was just sent. It has only an id until it is journalled.
	Sent api.Message
}

// Foreign reports whether the event was refused because the input topic is not the integration's own.
func (p publishPage) Foreign() bool { return p.Refusal != nil && p.Refusal.Code == "FOREIGN_TOPIC" }

func (pr *pageRequest) publishForm() error { return pr.showPublish(nil) }

func (pr *pageRequest) showPublish(refused error) error {
	name := pr.r.PathValue("integration")
	integration, err := get[api.Integration](pr, integrationPath(name))
	if err != nil {
		return err
	}
	page := publishPage{frame: pr.frame("Send a test event", "overview"), Integration: integration, Form: pr.r.PostForm, Registry: pr.hasRegistry}
	if id := page.Query.Get("sent"); id != "" {
		m, err := get[api.MessageDetail](pr, "/messages/"+url.PathEscape(id), "integration", name)
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return err
		}
		page.Sent = m.Message
		if err != nil || m.State == api.StateWaiting {
			page.Sent.MessageID = id
			page.frame = page.live(time.Second)
		}
	}
	page.Refusal = pr.explain(refused)
	return pr.render("publish", page)
}

func (pr *pageRequest) publish() error {
	form := pr.r.PostForm
	route := integrationPath(pr.r.PathValue("integration")) + "/publish"
	typed := draft{Text: form.Get("payload"), JSON: form.Has("json")}
	payload, err := typed.bytes()
	if err != nil {
		return pr.showPublish(err)
	}
	request := api.PublishRequest{
		Type: strings.TrimSpace(form.Get("type")), Key: strings.TrimSpace(form.Get("key")),
		SourceSystem: "console", PayloadText: new(string(payload)),
		Subject: strings.TrimSpace(form.Get("subject")), KeySubject: strings.TrimSpace(form.Get("keySubject")),
	}
	if typed.JSON && request.Subject == "" {
		request.ContentType = "application/json"
	}
	receipt, err := post[api.PublishReceipt](pr, route, request)
	if err != nil {
		return pr.showPublish(err)
	}
	return pr.redirect(link(route, "done", "publish", "sent", receipt.MessageID, "type", request.Type,
		"subject", request.Subject, "keySubject", request.KeySubject))
}
