// Package publishcmd is `waybill publish`: it reads one payload or a stream of JSON
// Lines, publishes it in bounded memory, and says what was acknowledged.
package publishcmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/safetext"
	"github.com/waybill-go/waybill/publish"
)

// Options say what to make of the input.
type Options struct {
	// Event is what every message has in common.
	Event publish.Event
	// These are paths into each line, and replace the Event's values.
	KeyField, IDField, TypeField string
	// Subject and KeySubject, unless empty, have Encoder encode the payload and the key.
	Subject, KeySubject string
	Encoder             format.Encoder
	// FromLine passes over the lines before it.
	FromLine int
	// JSON prints a line for each receipt, in place of the summary.
	JSON bool
}

// maxPayload is far above the 1 MiB that a topic takes by default.
const maxPayload = 64 << 20

var errPayloadSize = fmt.Errorf("is over the limit of %d MiB", maxPayload>>20)

// ReadOne takes the whole input as a payload. JSON is checked and made UTF-8; anything else stays
// byte for byte.
func ReadOne(ctx context.Context, input io.Reader, o Options) (_ publish.Event, err error) {
	isJSON := o.Subject != "" || o.Event.ContentType == "" || strings.HasSuffix(mediaType(o.Event.ContentType), "json")
	if isJSON {
		input = asUTF8(input)
	}
	o.Event.Payload, err = io.ReadAll(io.LimitReader(input, maxPayload+1))
	if err != nil {
		return o.Event, err
	}
	if len(o.Event.Payload) > maxPayload {
		return o.Event, fmt.Errorf("the payload %w", errPayloadSize)
	}
	if isJSON {
		o.Event.Payload = bytes.TrimSpace(o.Event.Payload)
		if err := checkJSON(o.Event.Payload); err != nil {
			return o.Event, fmt.Errorf("the payload %w; use --file for a file, --lines for JSON Lines, or --content-type for another format", err)
		}
	}
	if err := o.encode(ctx, &o.Event); err != nil {
		return o.Event, fmt.Errorf("the payload %w", err)
	}
	return o.Event, nil
}

// One publishes what [ReadOne] reads.
func One(ctx context.Context, publisher *publish.Publisher, input io.Reader, o Options, out io.Writer) error {
	event, err := ReadOne(ctx, input, o)
	if err != nil {
		return err
	}
	receipts, err := publisher.Publish(ctx, event)
	for _, r := range receipts {
		switch {
		case o.JSON:
			printReceipt(out, r, 0)
		case r.Err == nil:
			fmt.Fprintf(out, "Acknowledged: %s on %s\n", safetext.Line(r.ID), r.Topic)
		default:
			fmt.Fprintf(out, "NOT acknowledged: %s on %s: %v\n", safetext.Line(r.ID), r.Topic, r.Err)
		}
	}
	return err
}

func mediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// asUTF8 drops a byte order mark, and decodes the UTF-16 that one announces.
func asUTF8(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

// quickCheckBytes is the largest text that gjson validates. It is several times as fast as
// encoding/json, but recurses without a limit, so a large and deeply nested text could overflow the
// stack.
const quickCheckBytes = 64 << 10

// checkJSON returns an error that is worded to follow a subject, such as "line 3".
func checkJSON(text []byte) error {
	switch {
	case len(text) == 0:
		return errors.New("is empty")
	case !utf8.Valid(text):
		return errors.New("is not UTF-8 text")
	case len(text) <= quickCheckBytes && gjson.ValidBytes(text), json.Valid(text):
		return nil
	}
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("is not valid JSON at byte %d: %w", syntax.Offset, err)
	}
	return err
}

func printReceipt(out io.Writer, r publish.Receipt, line int) {
	receipt := struct {
		Line         int    `json:"line,omitempty"`
		MessageID    string `json:"messageId"`
		Integration  string `json:"integration,omitempty"`
		Topic        string `json:"topic"`
		Acknowledged bool   `json:"acknowledged"`
		Error        string `json:"error,omitempty"`
	}{line, r.ID, r.To, r.Topic, r.Err == nil, ""}
	if r.Err != nil {
		receipt.Error = r.Err.Error()
	}
	text, _ := json.Marshal(receipt) // it has only texts and numbers
	fmt.Fprintf(out, "%s\n", safetext.JSON(text))
}
