package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/waybill-go/waybill/api"
)

type publishPage struct {
	frame
	Integration string
	// Form is what was sent, if it was refused.
	Form url.Values
}

func (v *visit) publishForm() error { return v.showPublish(nil) }

func (v *visit) showPublish(refused error) error {
	name := v.r.PathValue("integration")
	if _, err := call[api.Integration](v, http.MethodGet, integrationPath(name), nil); err != nil {
		return err
	}
	page := publishPage{frame: v.frame("Send a test event", "overview"), Integration: name, Form: v.r.PostForm}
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
	return v.redirect(link(route, "done", "publish", "sent", receipt.MessageID))
}
