// Package tryflow is `waybill try`: it runs a flow's own handler in memory, answers its requests itself,
// and reports them. It opens no connection, and reads no secret.
package tryflow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/flow"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/kafka/outbound"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/publish"
)

const jsonType = "application/json"

// Config says which flow to run, and as which integration.
type Config struct {
	// Path is the flow's file. Name defaults to [NameOf] it, and Catalog may be "".
	Path, Name, Catalog string
	// Timestamp is that of every record.
	Timestamp time.Time
	Script
}

// Trial is a flow in memory. It remembers the records that it has had, as the journal would.
type Trial struct {
	name      string
	timestamp time.Time
	harness   *adaptertest.Harness
	targets   *Targets
	// requests has the current record's last request of each step.
	requests map[string]*Request
}

var invalidInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// NameOf names an integration after its flow's file, or after the folder if the file is flow.yaml.
func NameOf(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if dir, err := filepath.Abs(filepath.Dir(path)); err == nil && name == "flow" {
		name = filepath.Base(dir)
	}
	return cmp.Or(invalidInName.ReplaceAllString(name, "-"), "flow")
}

// StandIn is what replaces a variable or a file.
func StandIn(name string) string { return "<" + name + ">" }

// Load compiles a flow, and also returns it as it was written.
func Load(path string, env flow.Environment) (*flow.Flow, *spec.Flow, error) {
	text, err := setting.ReadText(path)
	if err != nil {
		return nil, nil, fmt.Errorf("the flow %s %w", path, err)
	}
	f, err := flow.Parse(path, text, env)
	if err != nil {
		return nil, nil, err
	}
	return f, new(spec.Read(text, new(spec.Mistakes))), nil
}

// New reports the flow's mistakes as `waybill run` does.
func New(c Config) (*Trial, error) {
	t := &Trial{name: cmp.Or(strings.TrimSpace(c.Name), NameOf(c.Path)), timestamp: c.Timestamp}
	if !topicname.Valid(topicname.Input(t.name)) {
		return nil, fmt.Errorf("%.80q cannot be part of a topic's name: give a --name of letters, digits, dots, _ and -", t.name)
	}
	if _, err := outbound.NewComposer(t.name, "", "", c.Catalog); err != nil {
		return nil, err
	}
	config := adapter.Config{Name: t.name, Catalog: c.Catalog}
	f, written, err := Load(c.Path, flow.Environment{Config: config, Transport: t, Missing: StandIn})
	if err != nil {
		return nil, err
	}
	t.targets, err = c.Targets(written)
	if err != nil {
		return nil, err
	}
	t.harness = adaptertest.New(config, f.Handler(), append(f.Options(), adapter.WithFormat(unencoded{}))...)
	return t, nil
}

// RoundTrip notes a step's request, and answers it.
func (t *Trial) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		body, _ = io.ReadAll(r.Body) // it is in memory
	}
	recorder := httptest.NewRecorder()
	t.targets.ServeHTTP(recorder, r)
	if step := StepOf(r); step != "" {
		request := &Request{Method: r.Method, URL: r.URL.String(), Body: string(body), Status: recorder.Code}
		for name, values := range r.Header {
			request.Headers.add(name, strings.Join(values, ", "))
		}
		t.requests[step] = request
	}
	return recorder.Result(), nil
}

// Deliver handles one record through all of its tries. An event without an id gets one from the flow's
// rule, as a record from another team's producer does.
func (t *Trial) Deliver(ctx context.Context, line int, e publish.Event) Report {
	m := adaptertest.Message{
		ID: e.ID, Type: e.Type, Key: e.Key, Topic: cmp.Or(e.Topic, topicname.Input(t.name)), Timestamp: t.timestamp,
		Payload: slices.Clone(e.Payload), Headers: e.Headers.With(contract.HeaderContentType, cmp.Or(e.ContentType, jsonType)),
	}
	t.requests = map[string]*Request{}
	result := t.harness.Deliver(ctx, m)
	report := Report{Line: line, ID: result.ID, Outcome: result.Outcome, Reason: result.Reason, Tries: result.Tries}
	for _, tag := range result.Tags {
		report.Tags = append(report.Tags, tag.String())
	}
	for _, entry := range result.Steps {
		if !slices.ContainsFunc(report.Steps, func(s Step) bool { return s.ID == entry.Step }) {
			report.Steps = append(report.Steps, t.stepOf(entry, result.Published))
		}
	}
	return report
}

func (t *Trial) stepOf(entry contract.StepEntry, published []adaptertest.Published) Step {
	step := Step{ID: entry.Step, Request: t.requests[entry.Step]}
	step.lacksAnswer = step.Request != nil && t.targets.lacksAnswer(entry.Step)
	for _, p := range published {
		if entry.TargetRef == nil || *entry.TargetRef != p.ID {
			continue
		}
		step.Publish = &Publish{Topic: p.Topic, Type: p.Type, Key: p.Key, Tombstone: p.Payload == nil, Body: string(p.Payload)}
		for _, h := range p.Headers {
			step.Publish.Headers.add(h.Key, string(h.Value))
		}
	}
	return step
}

// unencoded stands in for a schema registry. It recognizes nothing, so records are read as JSON, and
// it publishes the JSON that the registry would be given.
type unencoded struct{ format.SelfDescribing }

func (unencoded) Recognizes(format.Data) bool { return false }

func (unencoded) Encode(_ context.Context, to format.Data, value any) (_ format.Data, err error) {
	to.ContentType = jsonType
	to.Bytes, err = json.Marshal(value)
	return to, err
}
