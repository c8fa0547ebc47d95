package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/flow/expr"
	"github.com/waybill-go/waybill/internal/flow/spec"
	"github.com/waybill-go/waybill/internal/flow/target"
)

const topicHeader = "x-waybill-topic"

// request is an HTTP step.
type request struct {
	target  *target.Target
	method  expr.Template
	address address
	headers []named
	// body is nil for the payload itself.
	body *body
	// tellsTopic is set if the integration can have more than one input.
	tellsTopic    bool
	keepErrorBody bool

	// meanings has the statuses that the flow gives one.
	meanings map[int]spec.Meaning
	// check and result may be nil.
	check        *expr.Expression
	otherwise    spec.Meaning
	result       expr.Template
	overdueAfter time.Duration
	// readsBody says that check or result needs the answer's body, and remembers that the step has a [record].
	readsBody, remembers bool
}

// record is what a later try needs to know of a step that it skips.
type record struct {
	Result    json.RawMessage `json:"result,omitempty"`
	HandedOff bool            `json:"handedOff,omitempty"`
	// unknown is why there is no result.
	unknown error
}

// MarshalJSON fails if the result is unknown. The step is then recorded as delivered without one.
func (r record) MarshalJSON() ([]byte, error) {
	type members record
	if r.unknown != nil {
		return nil, r.unknown
	}
	return json.Marshal(members(r))
}

func (r *request) perform(s *scope, id string) (expr.Value, error) {
	if err := r.target.CheckSignIn(s.ctx); err != nil {
		return nil, fmt.Errorf("step %s was not started: %w", id, err)
	}
	endpoint := r.target.Endpoint(r.address.shown)
	if !r.remembers {
		return nil, s.message.Step(s.ctx, id, endpoint, func(ctx context.Context, call adapter.Step) error {
			_, err := r.exchange(ctx, s, call, endpoint)
			return err
		})
	}
	var fresh record
	recorded, err := adapter.StepResult(s.ctx, s.message, id, endpoint, func(ctx context.Context, call adapter.Step) (record, error) {
		meaning, err := r.exchange(ctx, s, call, endpoint)
		if err == nil {
			fresh = r.remember(s, meaning)
		}
		return fresh, err
	})
	if fresh.unknown != nil && errors.Is(err, fresh.unknown) {
		return nil, failed("step "+id+" was delivered, but has no result", fresh.unknown)
	}
	if err != nil {
		return nil, err
	}
	var result expr.Value
	if recorded.Result != nil {
		result = expr.FromJSON(recorded.Result)
	}
	if recorded.HandedOff && s.handoff == nil {
		job, _ := expr.Text(result) // "" unless it is text or a number
		s.handoff = &adapter.Job{Reason: "handed off by step " + id, ID: job, Within: r.overdueAfter}
	}
	return result, nil
}

// exchange returns an error unless the answer means delivered or handed off.
func (r *request) exchange(ctx context.Context, s *scope, call adapter.Step, endpoint string) (spec.Meaning, error) {
	out, err := r.build(s, endpoint)
	if err != nil {
		return "", err
	}
	if r.keepErrorBody {
		call.KeepErrorBody()
	}
	answer, err := r.target.Send(ctx, call, out)
	meaning, given := r.meanings[answer.Status]
	if !given && err != nil {
		return "", err
	}
	if given && meaning != spec.Delivered && meaning != spec.HandedOff {
		if err == nil {
			err = fmt.Errorf("%s %s answered %d, which the flow takes as %s", out.Method, endpoint, answer.Status, meaning)
		}
		return "", as(meaning, err)
	}
	if r.check != nil || r.result != nil {
		s.response = responseOf(answer)
	}
	if r.check == nil || err != nil {
		return meaning, nil
	}
	holds, err := r.check.Holds(s)
	switch {
	case holds:
		return meaning, nil
	case format.IsUnavailable(err):
		return "", err
	case err == nil:
		return "", as(r.otherwise, fmt.Errorf("%s %s answered %d, but the check is false: %s", out.Method, endpoint, answer.Status, r.check))
	case r.otherwise == spec.Retried:
		return "", fmt.Errorf("check: %w", err)
	}
	return "", failed("check", err) // an answer that is not understood is never discarded
}

// as gives a failure the meaning that the flow has for it.
func as(meaning spec.Meaning, err error) error {
	refusal, _ := errors.AsType[*adapter.StatusError](err)
	switch {
	case meaning == spec.Discarded:
		return adapter.Discard(err.Error())
	case meaning == spec.Permanent:
		return adapter.Permanent(err)
	case refusal != nil && refusal.Permanent:
		return refusal
	}
	return err
}

func (r *request) remember(s *scope, meaning spec.Meaning) (kept record) {
	kept.HandedOff = meaning == spec.HandedOff
	if r.result == nil {
		return kept
	}
	v, err := r.result.Eval(s)
	if err == nil && v != nil {
		kept.Result, err = expr.AppendJSON(nil, v)
	}
	kept.unknown = err
	return kept
}

func (r *request) build(s *scope, endpoint string) (*target.Request, error) {
	out := &target.Request{Endpoint: endpoint, Header: http.Header{}, WantsAnswer: r.readsBody}
	var err error
	var fixed bool
	out.Method, fixed = r.method.Constant()
	if !fixed {
		out.Method, err = r.method.Render(s, nil)
		out.Method = strings.ToUpper(out.Method)
		if err == nil && !slices.Contains(spec.Methods, out.Method) {
			err = errors.New("it is none of " + strings.Join(spec.Methods, ", "))
		}
		if err != nil {
			return nil, failed("method", err)
		}
	}
	out.Path, out.Query, err = r.address.render(s)
	if err != nil {
		return nil, err
	}
	bodiless := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodDelete}, out.Method)
	if !bodiless || fixed && r.body != nil {
		var contentType string
		out.Body, contentType, err = r.body.render(s)
		if err != nil {
			return nil, failed("body", err)
		}
		out.Header.Set("Content-Type", contentType)
	}
	if r.tellsTopic {
		out.Header.Set(topicHeader, s.record.Topic)
	}
	for _, h := range r.headers {
		value, given, err := renderHeader(h.value, s)
		if err != nil {
			return nil, failed("the header "+h.name, err)
		}
		if given {
			out.Header.Set(h.name, value)
		}
	}
	return out, nil
}

var errLongHeader = errors.New("a value is too long for a header")

// renderHeader percent-encodes what the expressions give, so that it can neither end the header nor be mistaken.
func renderHeader(t expr.Template, s *scope) (value string, given bool, err error) {
	cut := false
	escape := func(text string) string {
		escaped := adapter.HeaderValue(text)
		original, _ := url.PathUnescape(escaped) // "" if it is cut within an escape
		cut = cut || original != text
		return escaped
	}
	if t.Sole() != nil {
		value, given, err = t.Optional(s)
		value = escape(value)
	} else {
		given = true
		value, err = t.Render(s, escape)
	}
	if cut {
		return "", false, errLongHeader
	}
	return value, given, err
}
