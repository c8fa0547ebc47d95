package publishcmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill-go/waybill/publish"
)

// line is an event and where it stands in the input.
type line struct {
	lineInfo
	event publish.Event
}

type lineInfo struct {
	number int
	// repeats is an earlier line with the same id and payload, or 0.
	repeats int
}

// reader turns the input into lines that can be sent.
type reader struct {
	Options
	check func(publish.Event) error
	ids   *ids
}

// EachLine visits the events that [Lines] would publish, up to the first bad line. An event's
// payload is good only until visit returns.
func EachLine(ctx context.Context, input io.Reader, o Options, visit func(number int, e publish.Event)) error {
	r := reader{Options: o, check: func(publish.Event) error { return nil }, ids: newIDs(pipeIDs)}
	return r.eachLine(ctx, input, func(l line) { visit(l.number, l.event) })
}

// eachLine visits the lines that are not blank, up to the first bad one. The
// event's payload is good only until visit returns.
func (r *reader) eachLine(ctx context.Context, input io.Reader, visit func(line)) error {
	scanner := bufio.NewScanner(asUTF8(input))
	scanner.Buffer(make([]byte, 256<<10), maxPayload)
	number, ordinal := 1, 0
	for ; ctx.Err() == nil && scanner.Scan() && scanner.Err() == nil; number++ {
		// Files that were joined have a byte order mark each.
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
		if len(text) == 0 {
			continue
		}
		ordinal++
		if number < r.FromLine {
			r.skipLine(ctx, text, number, ordinal)
			continue
		}
		l, err := r.lineOf(ctx, text, number, ordinal)
		if err != nil {
			return err
		}
		visit(l)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d %w", number, errPayloadSize)
	}
	return cmp.Or(scanner.Err(), ctx.Err())
}

// skipLine handles a line before --from-line. It still records the line's id, so that a later line
// which reuses that id is caught.
func (r *reader) skipLine(ctx context.Context, text []byte, number, ordinal int) {
	if r.IDField != "" {
		_, _ = r.lineOf(ctx, text, number, ordinal) // it may be the bad line that is being avoided
	}
}

func (r *reader) lineOf(ctx context.Context, text []byte, number, ordinal int) (l line, err error) {
	l.number = number
	l.event, err = r.eventOf(text, ordinal)
	if err == nil {
		err = r.encode(ctx, &l.event)
	}
	if err != nil {
		return l, fmt.Errorf("line %d %w", number, err)
	}
	if err := r.check(l.event); err != nil {
		return l, fmt.Errorf("line %d: %w", number, err)
	}
	if r.IDField != "" { // any other id is random, or has the line's ordinal
		l.repeats, err = r.ids.add(number, l.event.ID, text)
	}
	return l, err
}

func (o *Options) eventOf(text []byte, ordinal int) (publish.Event, error) {
	e := o.Event
	if err := checkJSON(text); err != nil {
		return e, fmt.Errorf("%w%s", err, hintFor(text))
	}
	e.Payload = text
	if e.ID != "" {
		e.ID += "-" + strconv.Itoa(ordinal)
	}
	keyField := field
	if o.KeySubject != "" {
		keyField = jsonField
	}
	err := cmp.Or(keyField(text, o.KeyField, &e.Key), field(text, o.IDField, &e.ID), field(text, o.TypeField, &e.Type))
	return e, err
}

// hintFor names the usual reasons why a whole file is not JSON Lines.
func hintFor(text []byte) string {
	switch {
	case bytes.ContainsRune(text, '\r'):
		return "; lines must end in LF or CRLF, not in CR alone"
	case string(text) == "[" || string(text) == "{":
		return "; each line must be a whole JSON value (jq -c '.[]' turns an array into lines)"
	}
	return ""
}

// jsonField sets value to the JSON at a path, if there is one.
func jsonField(text []byte, path string, value *string) error {
	if path == "" {
		return nil
	}
	found := gjson.GetBytes(text, path)
	if !found.Exists() {
		return fmt.Errorf("has no field %q", path)
	}
	*value = found.Raw
	return nil
}

// field sets value from a path, if there is one. A number keeps its digits as they are written.
func field(text []byte, path string, value *string) error {
	if path == "" {
		return nil
	}
	switch found := gjson.GetBytes(text, path); {
	case !found.Exists():
		return fmt.Errorf("has no field %q", path)
	case found.Type == gjson.Number:
		*value = found.Raw
	case found.Type == gjson.String && strings.TrimSpace(found.Str) != "":
		*value = found.Str
	default:
		return fmt.Errorf("has neither text nor a number in the field %q", path)
	}
	return nil
}
