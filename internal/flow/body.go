package flow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"mime"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	textType = "text/plain"
)

// body is one of a JSON document, a form and text.
type body struct {
	contentType string
	document    *document
	form        []named
	text        expr.Template
	// escape keeps a value text within text. It is nil if that needs nothing.
	escape func(string) string
}

// body compiles a body for the content type that the step states, which may be "".
func (c *compiler) body(v spec.Value, stated string, at place) *body {
	if v == nil {
		return nil
	}
	mediaType, _, _ := mime.ParseMediaType(stated) // "" for a malformed one, which is then sent as it is
	isJSON := stated == "" || strings.HasSuffix(mediaType, "json")
	b := &body{contentType: cmp.Or(stated, jsonType)}
	if v.Kind == yaml.MappingNode && mediaType == formType {
		for pair := range slices.Chunk(v.Content, 2) {
			b.form = append(b.form, c.parameter(pair[0], pair[1], at)...)
		}
		return b
	}
	if v.Kind != yaml.ScalarNode || v.Tag != "!!str" {
		if !isJSON {
			c.Addf(v, "a body of type %.100q must be text", stated)
		}
		b.document = c.document(v, at)
		return b
	}
	b.text = c.template(v, at)
	if trimmed := c.templateOf(v, strings.TrimSpace(v.Value), at); trimmed.Sole() != nil {
		b.text = trimmed
	}
	_, constant := b.text.Constant()
	start := strings.TrimSpace(v.Value) + " "
	switch {
	case b.text.Sole() != nil && isJSON && b.text.Sole().IsTextOrBytes():
		c.Addf(v, "%s would be sent as one JSON string: give the value itself, as ${payload} or ${fromJson(payload.text)} do, "+
			"or set the header Content-Type to another type", b.text.Sole())
	case b.text.Sole() != nil && isJSON:
		b.document = &document{value: b.text}
	case b.text.Sole() != nil, constant && (stated != "" || json.Valid([]byte(v.Value))):
	case isJSON && (stated != "" || start[0] == '{' || start[0] == '['):
		c.Addf(v, "write a JSON body as a YAML mapping or list, not as text: each value is then quoted as it needs")
	case stated == "" && start[0] == '<':
		c.Addf(v, "give the header Content-Type for an XML body, such as application/xml")
	case stated == "":
		b.contentType = textType + "; charset=utf-8"
	case strings.HasSuffix(mediaType, "xml") || mediaType == "text/html":
		b.escape = escapeXML
	case mediaType == formType:
		b.escape = escapeValue
	case mediaType != textType:
		c.Addf(v, "values cannot be escaped for a body of type %.100q: make the whole body one expression", stated)
	}
	return b
}

func escapeXML(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // a Builder does not fail
	return out.String()
}

// errNoBody keeps a target from storing null in place of a row, as it might for the after of a delete.
var errNoBody = errors.New("it is null or missing: give the step an if")

// render gives the payload for a nil body.
func (b *body) render(s *scope) (content []byte, contentType string, err error) {
	var text string
	switch {
	case b == nil:
		return s.forwarded()
	case b.document != nil:
		content, _, err = b.document.append(make([]byte, 0, b.document.sizeHint()), s)
		if len(content) > expr.MaxOutputBytes {
			err = expr.ErrTooLarge
		}
		if sole := b.document.value.Sole(); sole != nil && string(content) == "null" {
			err = sole.Fault(errNoBody)
		}
		return content, b.contentType, err
	case b.form != nil:
		text, err = renderForm(b.form, s)
	case b.text.Sole() != nil:
		content, err = b.text.Sole().Content(s)
		return content, b.contentType, err
	default:
		text, err = b.text.Render(s, b.escape)
	}
	return []byte(text), b.contentType, err
}

// forwarded is the payload as it came, unless it is a change event or only a registry can read it.
func (s *scope) forwarded() (content []byte, contentType string, err error) {
	m := s.message
	if s.flow.format == spec.Debezium {
		content, err = expr.AppendJSON(nil, s.Variable(varPayload))
		return content, jsonType, err
	}
	if s.flow.forwardsFramed || !format.IsFramed(format.Data{Bytes: m.Payload, Headers: m.Headers}) {
		return m.Payload, m.ContentTypeFor(m.Payload), nil
	}
	content, err = s.payloadJSON()
	return content, jsonType, err
}

// document is JSON with templates in it. It is one of constant, value, and members.
type document struct {
	constant []byte
	value    expr.Template
	// members are those of an object, or the items of an array.
	members []documentMember
	// brackets is {} or [].
	brackets string
}

type documentMember struct {
	// label is the quoted name and a colon, or empty in an array.
	label []byte
	*document
}

func (c *compiler) document(v spec.Value, at place) *document {
	d := new(document)
	switch {
	case v.Kind == yaml.MappingNode:
		d.brackets = "{}"
		for pair := range slices.Chunk(v.Content, 2) {
			if strings.Contains(pair[0].Value, "${") {
				c.Addf(pair[0], "a member's name cannot have an expression: make the whole object one, as in ${{payload.name: 1}}")
			}
			c.checkMember(pair[0], pair[1])
			d.members = append(d.members, documentMember{append(expr.AppendQuoted(nil, pair[0].Value), ':'), c.document(pair[1], at)})
		}
	case v.Kind == yaml.SequenceNode:
		d.brackets = "[]"
		for _, item := range v.Content {
			d.members = append(d.members, documentMember{document: c.document(item, at)})
		}
	case spec.IsNull(v):
		d.constant = []byte("null")
	case v.Tag == "!!bool":
		d.constant = bytes.ToLower([]byte(v.Value))
	case (v.Tag == "!!int" || v.Tag == "!!float") && json.Valid([]byte(v.Value)): // 0470 and +47 are text
		d.constant = []byte(v.Value)
	default:
		d.value = c.template(v, at)
	}
	return d
}

// checkMember finds what YAML reads in another way than it was meant, and the target would get as it stands.
func (c *compiler) checkMember(name, value spec.Value) {
	switch {
	case name.Value == "env" && settingVariable.MatchString(value.Value):
		c.Addf(value, onlyInTarget)
	case !spec.IsNull(value) || value.Value != "":
	case bareExpression.MatchString(name.Value):
		c.Addf(name, withDollar)
	default:
		c.Addf(name, "%.100s has no value: write null, or put quotes around a value that starts with # or has a comma", name.Value)
	}
}

// settingVariable tells {env: ERP_KEY} from a member such as {env: PROD}.
var settingVariable = regexp.MustCompile(`^[A-Z]+(_[A-Z0-9]+)*_(KEY|TOKEN|SECRET|PASSWORD|ID|URL)$`)

func (d *document) sizeHint() int { return 64 + 48*len(d.members) }

// append writes null for an expression that is absent, and reports that it can be left out.
func (d *document) append(out []byte, s *scope) (_ []byte, absent bool, err error) {
	if d.constant != nil {
		return append(out, d.constant...), false, nil
	}
	if d.brackets == "" {
		v, err := d.value.Eval(s)
		if err != nil {
			return nil, false, err
		}
		out, err = expr.AppendJSON(out, v)
		if sole := d.value.Sole(); err != nil && sole != nil {
			err = sole.Fault(err)
		}
		return out, v == nil, err
	}
	out = append(out, d.brackets[0])
	start := len(out)
	for _, m := range d.members {
		before := len(out)
		if before > start {
			out = append(out, ',')
		}
		out, absent, err = m.append(append(out, m.label...), s)
		if err != nil {
			return nil, false, err
		}
		if absent {
			out = out[:before]
		}
	}
	return append(out, d.brackets[1]), false, nil
}
