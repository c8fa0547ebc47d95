package tryflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/flow/spec"
)

// Script has the answers as the user typed them.
type Script struct {
	// Answers are STEP=[STATUS] [BODY or @FILE], and Headers are STEP=NAME: VALUE.
	Answers, Headers []string
}

// Targets is an [http.Handler] that stands in for all of a flow's targets and token endpoints.
type Targets struct {
	// answers are by a step's id, or by the id of one of its items, such as lines/2.
	answers map[string]*answer
	// readers are the steps that have a check or a result.
	readers []string
}

type answer struct {
	status int
	header http.Header
	body   string
}

func defaultAnswer() *answer { return &answer{http.StatusOK, http.Header{}, "{}"} }

// Targets refuses an answer to a step that makes no request.
func (s Script) Targets(written *spec.Flow) (*Targets, error) {
	t := &Targets{answers: map[string]*answer{}}
	var ids []string
	for _, route := range append([]spec.Route{{Steps: written.Steps}}, written.Routes...) {
		for _, step := range route.Steps {
			id := strings.TrimSpace(step.ID.Value)
			if step.Publish == nil {
				ids = append(ids, id)
			}
			if step.Check != nil || step.Result != nil {
				t.readers = append(t.readers, id)
			}
		}
	}
	for _, given := range s.Answers {
		step, text, err := cutStep(given, ids)
		if err == nil {
			err = t.add(step, text)
		}
		if err != nil {
			return nil, fmt.Errorf("--answer: %w", err)
		}
	}
	for _, given := range s.Headers {
		step, text, err := cutStep(given, ids)
		if err == nil {
			err = t.addHeader(step, text)
		}
		if err != nil {
			return nil, fmt.Errorf("--answer-header: %w", err)
		}
	}
	return t, nil
}

func cutStep(given string, ids []string) (step, rest string, _ error) {
	step, rest, found := strings.Cut(given, "=")
	step = strings.TrimSpace(step)
	switch {
	case !found:
		return "", "", errors.New("it must start with a step's id and =")
	case len(ids) == 0:
		return "", "", errors.New("no step of the flow makes a request")
	case !slices.Contains(ids, withoutItem(step)):
		return "", "", fmt.Errorf("%.100q is no step that makes a request: %s", step, spec.Suggest(withoutItem(step), ids))
	}
	return step, strings.TrimSpace(rest), nil
}

func withoutItem(step string) string {
	id, _, _ := strings.Cut(step, "/")
	return id
}

var leadingStatus = regexp.MustCompile(`^(\d+)(\s+|$)`)

func (t *Targets) add(step, text string) (err error) {
	if t.answers[step] != nil {
		return fmt.Errorf("the step %s has two answers", step)
	}
	a := defaultAnswer()
	if found := leadingStatus.FindStringSubmatch(text); found != nil {
		a.status, _ = strconv.Atoi(found[1]) // one that is too large is refused below
		text = text[len(found[0]):]
	}
	if a.status < 200 || a.status > 599 {
		return fmt.Errorf("the status of %s must be from 200 to 599; put one before a body that starts with a number", step)
	}
	a.body = text
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		a.body, err = setting.ReadText(path)
		if err != nil {
			return fmt.Errorf("%s %w", path, err)
		}
	} else if strings.HasPrefix(text, "{") && !json.Valid([]byte(text)) {
		return fmt.Errorf(`the body of %s is not valid JSON: in a shell, write '%[1]s={"id": 7}'`, step)
	}
	t.answers[step] = a
	return nil
}

func (t *Targets) addHeader(step, text string) error {
	name, value, found := strings.Cut(text, ":")
	name = strings.TrimSpace(name)
	if !found || !httpguts.ValidHeaderFieldName(name) {
		return errors.New("write STEP=NAME: VALUE")
	}
	if t.answers[step] == nil {
		inherited := *t.answerTo(step)
		inherited.header = inherited.header.Clone()
		t.answers[step] = &inherited
	}
	t.answers[step].header.Add(name, strings.TrimSpace(value))
	return nil
}

func (t *Targets) answerTo(step string) *answer {
	for _, id := range []string{step, withoutItem(step)} {
		if a := t.answers[id]; a != nil {
			return a
		}
	}
	return defaultAnswer()
}

// lacksAnswer reports whether the step reads an answer that the user has not given.
func (t *Targets) lacksAnswer(step string) bool {
	return slices.Contains(t.readers, withoutItem(step)) && t.answers[step] == nil && t.answers[withoutItem(step)] == nil
}

// ServeHTTP takes any request that is not a step's for one that asks for a token.
func (t *Targets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := &answer{http.StatusOK, nil, `{"access_token": "<OAuth2 token>", "token_type": "Bearer"}`}
	if step := StepOf(r); step != "" {
		a = t.answerTo(step)
	}
	if json.Valid([]byte(a.body)) {
		w.Header().Set("Content-Type", jsonType)
	}
	for name, values := range a.header {
		w.Header()[name] = values
	}
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.body) // some statuses take none
}

// StepOf returns the step that made a request, or "" if none did.
func StepOf(r *http.Request) string {
	// What does not decode is no step's.
	key, _ := url.PathUnescape(r.Header.Get(contract.HeaderIdempotencyKey))
	id, _ := url.PathUnescape(r.Header.Get(contract.HeaderMessageID))
	return strings.TrimPrefix(key, contract.StepKey(id, ""))
}
