package tryflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/safetext"
)

// Report is what became of one record.
type Report struct {
	Line    int                 `json:"line"`
	ID      string              `json:"id,omitempty"`
	Outcome adaptertest.Outcome `json:"outcome"`
	Reason  string              `json:"reason,omitempty"`
	Tries   int                 `json:"tries,omitempty"`
	Tags    []string            `json:"tags,omitempty"`
	Steps   []Step              `json:"steps,omitempty"`
}

// Step has neither a request nor a publish if it failed before it could make one.
type Step struct {
	ID      string   `json:"id"`
	Request *Request `json:"request,omitempty"`
	Publish *Publish `json:"publish,omitempty"`

	lacksAnswer bool
}

// Request is what a target would get, and the Status that it was answered with.
type Request struct {
	Method  string  `json:"method"`
	URL     string  `json:"url"`
	Headers Headers `json:"headers"`
	Body    string  `json:"body,omitempty"`
	Status  int     `json:"status"`
}

// Publish is what a topic would get.
type Publish struct {
	Topic     string  `json:"topic"`
	Type      string  `json:"type,omitempty"`
	Key       string  `json:"key,omitempty"`
	Headers   Headers `json:"headers"`
	Body      string  `json:"body,omitempty"`
	Tombstone bool    `json:"tombstone,omitempty"`
}

// Headers have no credential in them.
type Headers map[string]string

var (
	standsIn   = regexp.MustCompile(`^(Bearer )?<[^<>]+>$`)
	authScheme = regexp.MustCompile(`^(?i:basic|bearer) `)
	envelope   = regexp.MustCompile(`^(?i:x-bip-|x-waybill-)`)
)

func (h *Headers) add(name, value string) {
	if *h == nil {
		*h = Headers{}
	}
	if contract.CredentialName(name) && !envelope.MatchString(name) && !standsIn.MatchString(value) {
		value = authScheme.FindString(value) + contract.Mask
	}
	(*h)[name] = value
}

// Failed reports whether the record would need an operator.
func (r *Report) Failed() bool {
	return slices.Contains([]adaptertest.Outcome{adaptertest.DeadLettered, adaptertest.Unsupported, adaptertest.Stalled}, r.Outcome)
}

// Printer writes reports, and counts them.
type Printer struct {
	Out io.Writer
	// JSON prints one line for each record. AllHeaders has the text show the envelope too.
	JSON, AllHeaders bool

	records, failed int
}

// Print writes one report.
func (p *Printer) Print(r *Report) {
	p.records++
	if r.Failed() {
		p.failed++
	}
	if p.JSON {
		text, _ := json.Marshal(r) // it has only texts and numbers
		fmt.Fprintf(p.Out, "%s\n", safetext.JSON(text))
		return
	}
	if p.records > 1 {
		fmt.Fprintln(p.Out)
	}
	tries := ""
	if r.Tries > 1 {
		tries = fmt.Sprintf(" after %d tries", r.Tries)
	}
	fmt.Fprintf(p.Out, "line %d: %s%s\n", r.Line, strings.ReplaceAll(string(r.Outcome), "_", "-"), tries)
	p.field("  ", "id", r.ID)
	p.field("  ", "tags", strings.Join(r.Tags, ", "))
	for _, step := range r.Steps {
		p.step(step)
	}
	p.field("  ", "cause", r.Reason)
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.lacksAnswer }); i >= 0 && r.Failed() {
		id := withoutItem(r.Steps[i].ID)
		p.field("  ", "hint", "step "+id+" was answered with {}: give the target's answer, as in --answer "+safetext.Word(id+`={"id": 7}`))
	}
}

func (p *Printer) step(s Step) {
	name := "step " + s.ID
	switch {
	case s.Request != nil:
		p.field("  ", name, s.Request.Method+" "+s.Request.URL)
		p.content(s.Request.Headers, s.Request.Body)
		fmt.Fprintf(p.Out, "    -> %d\n", s.Request.Status)
	case s.Publish != nil:
		what := "publish to "
		if s.Publish.Tombstone {
			what = "publish a tombstone to "
		}
		p.field("  ", name, what+s.Publish.Topic)
		p.field("    ", "type", s.Publish.Type)
		p.field("    ", "key", s.Publish.Key)
		p.content(s.Publish.Headers, s.Publish.Body)
	default:
		p.field("  ", name, "nothing was sent")
	}
}

func (p *Printer) content(headers Headers, body string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if p.AllHeaders || !envelope.MatchString(name) {
			p.field("    ", name, headers[name])
		}
	}
	for line := range strings.Lines(safetext.Block(body)) {
		fmt.Fprintf(p.Out, "    | %s\n", strings.TrimSuffix(line, "\n"))
	}
}

// field prints nothing for an empty value.
func (p *Printer) field(indent, name, value string) {
	if value != "" {
		fmt.Fprintf(p.Out, "%s%s: %s\n", indent, safetext.Line(name), safetext.Line(value))
	}
}

// Err says how many records failed. No records is an error too, since that has shown nothing.
func (p *Printer) Err() error {
	switch {
	case p.records == 0:
		return errors.New("the input has no records")
	case p.failed > 0:
		return fmt.Errorf("%d of %d records failed", p.failed, p.records)
	}
	return nil
}
