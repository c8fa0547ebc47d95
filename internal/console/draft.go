package console

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/waybill-go/waybill/api"
)

const schemaEncoding = "schema"

// draft is a payload in a text area. A browser sends every line end as CRLF, so
// Encoding says how to get the bytes back: lf, crlf, or base64 where neither would.
// With schema, the text is the JSON of a payload in a registry format, which the API encodes.
type draft struct {
	Text, Encoding string
	// JSON is set while the edit is to be refused unless it is JSON, as the original was.
	JSON, WasJSON bool
	// DecodeError says why a payload in a registry format has to be edited as bytes.
	DecodeError string
}

// newDraft refuses a payload that does not fit a page, since an edit of its start would lose the rest.
func newDraft(p api.Payload) (*draft, error) {
	payload := p.Bytes
	d := &draft{Text: string(payload), Encoding: "lf", JSON: json.Valid(payload), DecodeError: p.DecodeError}
	d.WasJSON = d.JSON
	crs, pairs := strings.Count(d.Text, "\r"), strings.Count(d.Text, "\r\n")
	switch {
	case p.Decoded != nil:
		d = &draft{Text: decodedText(p.Decoded), Encoding: schemaEncoding}
	case !utf8.Valid(payload) || bytes.Contains(payload, []byte{0}) || crs > 0 && (crs != pairs || pairs != strings.Count(d.Text, "\n")):
		d.Text = base64.StdEncoding.EncodeToString(payload)
		d.Encoding = "base64"
	case crs > 0:
		d.Encoding = "crlf"
	}
	if htmlSize(d.Text) > maxTextBytes {
		return nil, errTooLargeToEdit
	}
	return d, nil
}

// draftOf returns nil for a form without a payload.
func draftOf(form url.Values) *draft {
	if !form.Has("payload") {
		return nil
	}
	return &draft{Text: form.Get("payload"), Encoding: form.Get("encoding"), JSON: form.Has("json"), WasJSON: form.Has("wasJson")}
}

func (d *draft) bytes() (payload []byte, err error) {
	switch d.Encoding {
	case "base64":
		payload, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(d.Text), ""))
		if err != nil {
			return nil, badInput("The payload is not base64: %v.", err)
		}
	case "crlf":
		payload = []byte(d.Text)
	default:
		payload = []byte(strings.ReplaceAll(d.Text, "\r\n", "\n"))
	}
	if !d.JSON && d.Encoding != schemaEncoding {
		return payload, nil
	}
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(payload, new(json.RawMessage))); ok {
		return nil, badInput("Nothing was sent, since the payload is not JSON. Line %d: %v.", 1+bytes.Count(payload[:bad.Offset], []byte("\n")), bad)
	}
	return payload, nil
}
