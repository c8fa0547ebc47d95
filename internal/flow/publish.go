package flow

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/publish"
)

// publication is a step that publishes. A payload can choose the type, but never name the topic.
type publication struct {
	topic, to string
	// key is nil for the message's own, and body for its payload.
	eventType, key expr.Template
	headers        []named
	body           *body
	// encoded says that the registry encodes the body.
	encoded bool
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

func (c *compiler) publication(p *spec.Publish, at place) *publication {
	out := &publication{topic: c.Word(p.Topic), to: c.Word(p.To), eventType: c.template(p.Type, at), encoded: c.Bool(p.Schema)}
	for _, name := range []spec.Value{p.Topic, p.To} {
		if name != nil && !topicName.MatchString(c.Word(name)) {
			c.Addf(name, "this must be a fixed name of letters, digits, dots, _ and -: use a step with an if for each")
		}
	}
	if p.Topic == nil && p.To == nil && (p.Type == nil || c.env.Config.Catalog == "") {
		c.Addf(p.Node, "publish needs topic or to, or else a type and WAYBILL_CATALOG")
	}
	if out.encoded && !c.flow.readsRegistry && c.env.Missing == nil {
		c.Addf(p.Schema, "registry needs WAYBILL_SCHEMA_REGISTRY_URL")
	}
	if p.Key != nil {
		out.key = append(expr.Template{}, c.template(p.Key, at)...)
	}
	contentType := ""
	for _, h := range p.Headers {
		name := strings.ToLower(h.Key.Value)
		switch {
		case strings.HasPrefix(name, "x-bip-") || strings.HasPrefix(name, "x-waybill-"):
			c.Addf(h.Key, "Waybill sets the header %.100s itself", h.Key.Value)
		case name == "content-type":
			contentType = c.contentType(h.Value)
		default:
			out.headers = append(out.headers, named{h.Key.Value, c.template(h.Value, at)})
		}
	}
	out.body = c.body(p.Body, contentType, at)
	return out
}

func (p *publication) perform(s *scope, id string) (expr.Value, error) {
	event, key, err := p.build(s)
	if err != nil {
		return nil, failed("step "+id+": "+key, err)
	}
	return nil, s.message.Publish(s.ctx, id, event)
}

// build returns the key of the flow that an error is about.
func (p *publication) build(s *scope) (event publish.Event, key string, err error) {
	event = publish.Event{Topic: p.topic, To: p.to, Key: string(s.record.Key)}
	event.Type, _, err = p.eventType.Optional(s)
	if err != nil {
		return event, "type", err
	}
	if p.key != nil {
		event.Key, _, err = p.key.Optional(s)
		if err != nil {
			return event, "key", err
		}
	}
	for _, h := range p.headers {
		value, given, err := h.value.Optional(s)
		if err != nil {
			return event, "the header " + h.name, err
		}
		if given {
			event.Headers = event.Headers.With(h.name, value)
		}
	}
	if p.body == nil && s.isTombstone() {
		return event, "", nil
	}
	content, contentType, err := p.body.render(s)
	if p.encoded {
		event.Value = json.RawMessage(content)
	} else {
		event.Payload, event.ContentType = content, contentType
	}
	return event, "body", err
}
